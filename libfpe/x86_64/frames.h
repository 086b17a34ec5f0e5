// What unwinding must know of the processor. A frame's registers are in DWARF's order.
// Async-signal-safe; all but the first read the stack, and belong in memory_guard().
#ifndef LIBFPE_X86_64_FRAMES_H
#define LIBFPE_X86_64_FRAMES_H

#include "common/record.h"

#include <stdbool.h>
#include <ucontext.h>
#include <unwind.h>

enum {
  FRAME_FP = 6,
  FRAME_SP = 7,
  FRAME_PC = 16,
  FRAME_ALL = (1 << FPE_FRAME_REGISTERS) - 1,
  FRAME_PRESERVED = 1 << 3 | 1 << FRAME_FP | 1 << FRAME_SP | 0xf << 12 | 1 << FRAME_PC,
};

struct fpe_raw_frame frame_of_context(const ucontext_t *context);

// As _Unwind_Backtrace(), but the second frame that `visit` sees is the one that these registers
// describe, stopped before the instruction at their pc. The first is of no interest.
void frames_unwind_from(const uint64_t registers[FPE_FRAME_REGISTERS], _Unwind_Trace_Fn visit,
                        void *argument);

// Where the pc of `caller` is kept, given the frame that it called or that interrupted it.
const uint64_t *frame_pc_slot(const struct fpe_raw_frame *callee,
                              const struct fpe_raw_frame *caller);

// Whether `callee` finds its return address by a frame pointer.
bool frame_keeps_pointer(const struct fpe_raw_frame *callee, const struct fpe_raw_frame *caller);

// Where `callee` has saved the frame pointer of `caller`, or NULL if that is not found.
const uint64_t *frame_pointer_slot(const struct fpe_raw_frame *callee,
                                   const struct fpe_raw_frame *caller);

// The caller of a function that has not yet begun.
struct fpe_raw_frame frame_above_entry(const struct fpe_raw_frame *entered);

// The caller of code that has no unwind table, if it keeps a frame pointer as JIT compilers do.
// Its pc is 0 otherwise.
struct fpe_raw_frame frame_above_pointer(const struct fpe_raw_frame *frame);

#endif
