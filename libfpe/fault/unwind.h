// Unwinds the faulting thread with libunwind.
#ifndef LIBFPE_FAULT_UNWIND_H
#define LIBFPE_FAULT_UNWIND_H

#include "libfpe/fault/fault.h"

// Where a return address lies, and what it is.
struct stack_slot {
  const uint64_t *address;
  uint64_t value;
};

struct stack {
  size_t count, slot_count;
  struct fpe_raw_frame frames[FPE_RECORD_MAX_FRAMES];
  struct stack_slot slots[FPE_RECORD_MAX_FRAMES];
};

// Not async-signal-safe, so it is called before main().
void stack_load_unwinder(void);

// The rest is async-signal-safe, within thread_call(). Calls must not overlap.

// Gives at least the innermost frame. Leaves out this library's own.
void stack_unwind(const struct fault *fault, struct stack *stack);

// Where the function that contains `pc` starts and ends. Returns false if that is unknown.
bool stack_function_at(uint64_t pc, uint64_t *start, uint64_t *end);

// Drops what is cached about modules, after one was unloaded.
void stack_forget_modules(void);

#endif
