// Finishing a trapped instruction with its IEEE default result, and with traps on again after it.
// All of this is called from signal handlers, and acts on their `context`.
#ifndef LIBFPE_X86_64_RESUME_H
#define LIBFPE_X86_64_RESUME_H

#include "libfpe/x86_64/general_registers.h"
#include "libfpe/x86_64/origins/detour.h"
#include "libfpe/x86_64/origins/tagging.h"
#include "libfpe/x86_64/x87/x87.h"

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

// A copy of one instruction, followed by code that restores the traps and jumps back.
struct resume_stub;

// The instruction that this thread is finishing. Whoever runs other code in between, such as a
// handler for another signal, must set it aside and clear it meanwhile.
struct resume_state {
  uint64_t pc, running_at; // where it belongs, and where it runs
  int32_t mask_change;     // what to add to MXCSR afterwards; 0 if no instruction is under way
  bool stepping;
  uint64_t retry_pc;
  uint32_t flags_set_aside;
  uint64_t rax, rcx; // scratch space for a stub, with the next
  uint32_t mxcsr;    // as it was after the last such instruction, or resume_note_flags()
  struct x87_state x87;
  struct tagging tagging; // for its result, which takes a single step
  struct detour detour;
};
extern _Thread_local struct resume_state resume_state;

// Gives the stub for the `length` bytes at `pc`, or NULL if there is no room for one.
// `displacement_offset` locates a RIP-relative displacement, or is 0. Calls must not overlap.
const struct resume_stub *resume_stub_get(uint64_t pc, unsigned length,
                                          unsigned displacement_offset);

// Whether `stub` is still a copy of what is at `pc`; generated code changes.
bool resume_stub_fits(const struct resume_stub *stub, uint64_t pc);

// Has the SSE or AVX instruction run with the exceptions in `masked` masked: in `stub`, or, if
// that is NULL, as a single step, which costs a second signal.
void resume_simd(ucontext_t *context, const struct resume_stub *stub, unsigned masked);

// The exceptions that resume_simd() has masked for the moment.
unsigned resume_masked(void);

// For SIGTRAP. Returns whether it was the end of such a single step.
bool resume_finish_step(ucontext_t *context);

// For SIGFPE. If the instruction under way trapped again, for an exception that was not masked,
// puts it back in its place and returns true. The masks stay until resume_cancel().
bool resume_take_back(ucontext_t *context);
void resume_cancel(ucontext_t *context);

// Must be told the sticky flags whenever they may have changed other than by a trap.
GENERAL_REGISTERS_ONLY __attribute__((always_inline)) static inline void
resume_note_flags(unsigned mxcsr) {
  resume_state.mxcsr = mxcsr;
}

// Has the instruction trap again with the sticky flags cleared, to see which ones it raises.
void resume_retry(ucontext_t *context);

// For SIGFPE. If this is that second trap, restores the flags and returns those raised; else 0.
unsigned resume_finish_retry(ucontext_t *context);

#endif
