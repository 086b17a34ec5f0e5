// The floating-point exceptions, as the bits of a set. Records store these values.
#ifndef COMMON_EXCEPTIONS_H
#define COMMON_EXCEPTIONS_H

// In the order of the flags in MXCSR and in the x87 status word, and equal to <fenv.h>'s FE_*.
enum trap {
  TRAP_INVALID = 1,
  TRAP_DENORMAL = 2,
  TRAP_DIVIDE_BY_ZERO = 4,
  TRAP_OVERFLOW = 8,
  TRAP_UNDERFLOW = 16,
  TRAP_INEXACT = 32,
  TRAP_ALL = 63,
};

// The one of a set that a finding is named after.
static inline unsigned trap_gravest(unsigned traps) {
  unsigned first = traps & -traps;
  return first == TRAP_DENORMAL && (traps & TRAP_DIVIDE_BY_ZERO) ? TRAP_DIVIDE_BY_ZERO : first;
}

#endif
