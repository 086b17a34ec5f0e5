// The origin that a site of invalid operations gives to the NaNs that it makes. Async-signal-safe.
#ifndef LIBFPE_ORIGINS_MADE_H
#define LIBFPE_ORIGINS_MADE_H

#include "libfpe/fault/unwind.h"

// A site's. All zeros if its NaNs get none.
struct made {
  uint64_t id;
  // An interpreter's own instruction is another origin for each line of a script that gets to it.
  // This many frames of the stack go with those lines; 0 if there are none.
  size_t script_depth;
  // Of a call that needs a detour (x86_64/origins/detour.h): its return address, or 0; how far
  // above the stack pointer that lies; and the type of its result.
  uint64_t return_address;
  size_t return_offset;
  enum fpe_float_type return_type;
};

// For a site's first hit. `is_tolerated` as in struct site.
struct made made_plan(const struct fault *fault, const struct stack *stack, bool is_tolerated);

// For a hit that is about to be finished, with the stack pointer `sp`. Gives the tag for its NaNs,
// or 0, and lays the detour if there is one. The first uses only general registers, and returns
// false if it takes the second to find the tag.
bool made_take_known(const struct made *made, uint64_t sp, uint64_t *tag);
uint64_t made_take(const struct made *made, const struct fault *fault);

#endif
