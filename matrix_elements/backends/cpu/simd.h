/* The types that the kernels are written over, for one build of kernel.c.
 *
 * The build defines KERNEL_BYTES, the size of a SIMD register or 0 for none, and a precision for
 * precision.h. Each lane is one event.
 *
 *   number   one lane's type        real     a slot of the workspace       truth   a comparison
 *   narrow   a slot in the precision of the colour sum
 *   packed   a whole register of that precision */
#ifndef FPE_ME_BACKENDS_CPU_SIMD_H
#define FPE_ME_BACKENDS_CPU_SIMD_H

#include "matrix_elements/backends/kernels/precision.h"

#include <fpe/robust.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define KERNEL_INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")

#if KERNEL_BYTES

enum { LANES = KERNEL_BYTES / sizeof(number) };
typedef number real __attribute__((vector_size(KERNEL_BYTES)));
typedef number_bits truth __attribute__((vector_size(KERNEL_BYTES)));
typedef colour_number narrow __attribute__((vector_size(LANES * sizeof(colour_number)), may_alias));
typedef colour_number packed __attribute__((vector_size(KERNEL_BYTES), may_alias));
#if defined(__clang__) || __GNUC__ >= 9
#define CONVERT(x, type) __builtin_convertvector(x, type)
#else
#define CONVERT(x, type)                                                                           \
  ({                                                                                               \
    __typeof__(x) from_ = (x);                                                                     \
    type to_ = {0};                                                                                \
    for (unsigned lane_ = 0; lane_ < sizeof to_ / sizeof to_[0]; lane_++)                          \
      to_[lane_] = from_[lane_];                                                                   \
    to_;                                                                                           \
  })
#endif
#define LANE(x, lane) ((x)[lane])

KERNEL_INLINE truth real_less(real a, real b) {
  return (truth)(a < b);
}

KERNEL_INLINE real real_select(truth condition, real yes, real no) {
  return (real)((condition & (truth)yes) | (~condition & (truth)no));
}

KERNEL_INLINE real real_abs(real x) {
  return (real)((truth)x & (number_bits)(UINT64_MAX >> (65 - 8 * sizeof(number))));
}

#else

enum { LANES = 1 };
typedef number real;
typedef int truth;
typedef colour_number narrow __attribute__((may_alias));
typedef narrow packed;
#define CONVERT(x, type) ((type)(x))
#define LANE(x, lane) (*((void)(lane), &(x)))

KERNEL_INLINE truth real_less(real a, real b) {
  return a < b;
}

KERNEL_INLINE real real_select(truth condition, real yes, real no) {
  return condition ? yes : no;
}

KERNEL_INLINE real real_abs(real x) {
  return x < 0 ? -x : x;
}

#endif

KERNEL_INLINE real real_of(number x) {
  return x - (real){0};
}

/* Left alone, GCC loads a value again for each multiplication that uses it, and the loads then take
 * longer than the arithmetic. */
#if defined(__AVX__)
#define KEEP_IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define KEEP_IN_REGISTER(x) (void)0
#endif

KERNEL_INLINE bool truth_any(truth t) {
  uint64_t words[(sizeof t + 7) / 8] = {0}, any = 0;
  memcpy(words, &t, sizeof t);
  UNROLLED for (size_t i = 0; i < sizeof words / 8; i++) any |= words[i];
  return any != 0;
}

KERNEL_INLINE real real_max(real a, real b) {
  return real_select(real_less(a, b), b, a);
}

KERNEL_INLINE real real_min(real a, real b) {
  return real_select(real_less(a, b), a, b);
}

/* Division and roots go through fpe/robust.h, so that no optimiser moves them above the choice of
 * their operands, or replaces them with an estimate. A zero divisor gives 0. */
#if defined(KERNEL_EXTENDED)

KERNEL_INLINE real real_divide(real a, real b) {
  if (b == 0)
    return 0;
  FPE_BARRIER(b);
  return a / b;
}

KERNEL_INLINE real real_sqrt(real x) {
  FPE_BARRIER(x);
  return __builtin_sqrtl(x);
}

#elif KERNEL_BYTES

KERNEL_INLINE real real_divide(real a, real b) {
  return FPE_VECTOR_SAFE_DIV(a, b, 0);
}

KERNEL_INLINE real real_sqrt(real x) {
  return FPE_VECTOR_SAFE_SQRT(x);
}

#else

KERNEL_INLINE real real_divide(real a, real b) {
  return FOR_NUMBER(fpe_safe_div)(a, b, 0);
}

KERNEL_INLINE real real_sqrt(real x) {
  return FOR_NUMBER(fpe_safe_sqrt)(x);
}

#endif

#endif
