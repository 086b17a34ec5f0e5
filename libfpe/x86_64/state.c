#include "libfpe/x86_64/state.h"

#include <fenv.h>
#include <stdint.h>
#include <xmmintrin.h>

static trap_set unmasked(unsigned mxcsr, unsigned x87_control) {
  return traps_make(~mxcsr >> MXCSR_MASK_SHIFT & TRAP_ALL, ~x87_control & TRAP_ALL);
}

static uint16_t x87_control(void) {
  uint16_t control;
  __asm__ volatile("fnstcw %0" : "=m"(control));
  return control;
}

trap_set traps_enabled(void) {
  return unmasked(_mm_getcsr(), x87_control());
}

trap_set traps_raised(void) {
  uint16_t status;
  __asm__ volatile("fnstsw %0" : "=m"(status));
  return traps_make(_mm_getcsr() & TRAP_ALL, status & TRAP_ALL);
}

void traps_enable_only(trap_set traps) {
  // An x87 flag that is set when its mask is lifted traps at once, so it moves to MXCSR.
  unsigned stale = traps_x87(traps_raised() & traps & ~traps_enabled());
  if (stale) {
    fenv_t x87;
    __asm__ volatile("fnstenv %0" : "=m"(x87));
    x87.__status_word &= ~(stale | X87_PENDING);
    __asm__ volatile("fldenv %0" : : "m"(x87));
  }
  uint16_t control = (x87_control() | TRAP_ALL) & ~traps_x87(traps);
  __asm__ volatile("fldcw %0" : : "m"(control));
  _mm_setcsr((_mm_getcsr() | stale | TRAP_ALL << MXCSR_MASK_SHIFT) &
             ~(traps_simd(traps) << MXCSR_MASK_SHIFT));
}

trap_set traps_enabled_in(const ucontext_t *context) {
  return unmasked(context->uc_mcontext.fpregs->mxcsr, context->uc_mcontext.fpregs->cwd);
}

unsigned traps_suspected_in(const ucontext_t *context) {
  return context->uc_mcontext.fpregs->mxcsr & traps_simd(traps_enabled_in(context));
}

void traps_disable_in(ucontext_t *context, trap_set traps) {
  context->uc_mcontext.fpregs->mxcsr |= traps_simd(traps) << MXCSR_MASK_SHIFT;
  context->uc_mcontext.fpregs->cwd |= traps_x87(traps);
}
