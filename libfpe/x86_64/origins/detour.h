// Some functions of libm and libgcc raise invalid with a dummy operation, and then return a
// constant NaN. A detour takes the place of such a call's return address, and tags the result on
// its way out. Async-signal-safe; uses only general registers. A thread has one at a time.
#ifndef LIBFPE_X86_64_ORIGINS_DETOUR_H
#define LIBFPE_X86_64_ORIGINS_DETOUR_H

#include "common/origin.h"

// A thread's, as part of its resume_state.
struct detour {
  uint64_t return_address;
  uint64_t *slot; // where that lies on the stack, or NULL if there is no detour
  uint64_t tag;
  enum fpe_float_type type; // of the result
};

// Does nothing unless the slot holds that return address.
void detour_lay(const struct detour *detour);

// Puts the return address back, so that the stack can be unwound. If that gives true, the second
// must undo it.
bool detour_lift(void);
void detour_restore(void);

#endif
