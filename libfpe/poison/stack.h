// Filling the unused stack of a thread that is stopped at the entry of a function.
#ifndef LIBFPE_POISON_STACK_H
#define LIBFPE_POISON_STACK_H

#include "libfpe/x86_64/survey.h"

#include <ucontext.h>

struct stack_fill {
  const struct fpe_survey *function;
  uint16_t origin;
  bool floats;           // the memory is taken to hold floats
  bool first;            // this is the function's first entry
  bool red_zone_is_free; // nothing is kept in the 128 bytes below the stack pointer
};

// Call it in the first thread.
void stack_poison_start(void);

// Does nothing where the extent of the stack is not known. Returns whether it is known, with room
// to spare below the stack pointer. Call it from the signal handler that was given `context`.
bool stack_poison(const ucontext_t *context, const struct stack_fill *fill);

#endif
