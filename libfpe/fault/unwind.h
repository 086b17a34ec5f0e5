// Unwinds the faulting thread. Async-signal-safe, within thread_call(), and free of locks.
#ifndef LIBFPE_FAULT_UNWIND_H
#define LIBFPE_FAULT_UNWIND_H

#include "libfpe/fault/fault.h"

// Where a return address lies, and what it is. A frame that varies in size may cover an old return
// address without overwriting it, so its frame pointer must also be the same.
struct stack_slot {
  const uint64_t *address;
  uint64_t value;
  const uint64_t *pointer_address; // where a callee has saved that, or NULL for the register
  uint64_t pointer;                // 0 if the frame has none, or if its place is not known
};

struct stack {
  size_t count, slot_count;
  struct fpe_raw_frame frames[FPE_RECORD_MAX_FRAMES];
  struct stack_slot slots[FPE_RECORD_MAX_FRAMES];
};

// Gives at least the innermost frame. Leaves out this library's own.
void stack_unwind(const struct fault *fault, struct stack *stack);

// Where the function that contains `pc` starts, or 0 if no unwind table says.
uint64_t stack_function_at(uint64_t pc);

#endif
