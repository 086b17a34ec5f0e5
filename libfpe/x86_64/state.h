// The floating-point control and status registers, live and in a signal frame.
// Everything here is async-signal-safe.
#ifndef LIBFPE_X86_64_STATE_H
#define LIBFPE_X86_64_STATE_H

#include "common/exceptions.h"

#include <stdbool.h>
#include <ucontext.h>

enum { MXCSR_MASK_SHIFT = 7, MXCSR_FLUSHES = 0x8040 };
enum { X87_PENDING = 0x8080 }; // the status word's error summary and busy bits

enum { TRAP_FLAG = 0x100 }; // of the flags register: raise SIGTRAP after one instruction

// The processor's exception vectors, as REG_TRAPNO gives them.
enum { VECTOR_X87 = 16, VECTOR_SIMD = 19 };

// A set of exceptions for each unit: the SSE and AVX unit's in the low byte, the x87's above it.
typedef unsigned trap_set;

static inline trap_set traps_make(unsigned simd, unsigned x87) {
  return simd | x87 << 8;
}
static inline unsigned traps_simd(trap_set traps) {
  return traps & TRAP_ALL;
}
static inline unsigned traps_x87(trap_set traps) {
  return traps >> 8 & TRAP_ALL;
}

// The exceptions that trap in this thread, and those whose sticky flags are set.
trap_set traps_enabled(void);
trap_set traps_raised(void);

// Makes exactly `traps` trap, as feenableexcept() and fedisableexcept() would, but with no need
// for libm and no trap from an old x87 flag. fetestexcept() gives the same answer afterwards.
void traps_enable_only(trap_set traps);

// The exceptions that trap in the interrupted code.
trap_set traps_enabled_in(const ucontext_t *context);

// The exceptions that may have caused this SSE or AVX trap: a stale sticky flag can add to the true
// ones.
unsigned traps_suspected_in(const ucontext_t *context);

// Stops `traps` from trapping once the handler returns.
void traps_disable_in(ucontext_t *context, trap_set traps);

// Makes `exceptions` trap in the SSE and AVX unit once the handler returns.
static inline void traps_enable_simd_in(ucontext_t *context, unsigned exceptions) {
  context->uc_mcontext.fpregs->mxcsr &= ~(exceptions << MXCSR_MASK_SHIFT);
}

static inline bool trap_is_x87(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_TRAPNO] == VECTOR_X87;
}

// As opposed to an integer division, which raises the same signal.
static inline bool trap_is_simd(const ucontext_t *context) {
  return context->uc_mcontext.gregs[REG_TRAPNO] == VECTOR_SIMD;
}

#endif
