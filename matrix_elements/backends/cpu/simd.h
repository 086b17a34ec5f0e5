/* The types that the kernels are written over, for one build of kernel.c.
 *
 * The build defines KERNEL_BYTES, the size of a SIMD register or 0 for none, and a precision for
 * precision.h. Each lane is one event.
 *
 *   number   one lane's type        real     a slot of the workspace       truth   a comparison
 *   narrow   a slot in the precision of the colour sum
 *   packed   a whole register of that precision
 *   lane_ints  an int32_t for each lane */
#ifndef FPE_ME_BACKENDS_CPU_SIMD_H
#define FPE_ME_BACKENDS_CPU_SIMD_H

#include "matrix_elements/backends/kernels/precision.h"

#include <fpe/robust.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if KERNEL_BYTES >= 32
#include <immintrin.h>
#endif

#define KERNEL_INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")
#define UNROLLED_BY_FOUR _Pragma("GCC unroll 4")

#if KERNEL_BYTES

enum { LANES = KERNEL_BYTES / sizeof(number) };
typedef number real __attribute__((vector_size(KERNEL_BYTES)));
typedef number_bits truth __attribute__((vector_size(KERNEL_BYTES)));
typedef int32_t lane_ints __attribute__((vector_size(LANES * sizeof(int32_t))));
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
typedef int32_t lane_ints;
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
#if KERNEL_BYTES == 64
  return _mm512_test_epi32_mask((__m512i)t, (__m512i)t);
#elif KERNEL_BYTES == 32
  return _mm256_movemask_ps((__m256)t);
#else
  uint64_t words[(sizeof t + 7) / 8] = {0}, any = 0;
  memcpy(words, &t, sizeof t);
  UNROLLED for (size_t i = 0; i < sizeof words / 8; i++) any |= words[i];
  return any != 0;
#endif
}

#if KERNEL_BYTES >= 32

#if defined(KERNEL_FLOAT)
#define ON_LANES(instruction) instruction "ps"
#else
#define ON_LANES(instruction) instruction "pd"
#endif

/* No optimiser looks into these, so none computes on other operands, or makes do with an estimate.
 */
#define DEFINE_INSTRUCTION(name, instruction)                                                      \
  KERNEL_INLINE real name(real a, real b) {                                                        \
    real result;                                                                                   \
    __asm__(ON_LANES(instruction) " {%2, %1, %0|%0, %1, %2}" : "=v"(result) : "v"(a), "v"(b));     \
    return result;                                                                                 \
  }
DEFINE_INSTRUCTION(real_max, "vmax")
DEFINE_INSTRUCTION(real_min, "vmin")
DEFINE_INSTRUCTION(real_divide, "vdiv")

KERNEL_INLINE real real_sqrt(real x) {
  real root;
  __asm__(ON_LANES("vsqrt") " {%1, %0|%0, %1}" : "=v"(root) : "v"(x));
  return root;
}

#else

KERNEL_INLINE real real_max(real a, real b) {
  return real_select(real_less(a, b), b, a);
}

KERNEL_INLINE real real_min(real a, real b) {
  return real_select(real_less(a, b), a, b);
}

#define real_divide real_share

#endif

/* Division and roots go through fpe/robust.h, so that no optimiser moves them above the choice of
 * their operands, or replaces them with an estimate. A zero divisor gives a share of 0.
 * real_divide and real_sqrt are for states.h, which keeps their operands in range. */
#if defined(KERNEL_EXTENDED)

KERNEL_INLINE real real_share(real a, real b) {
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

KERNEL_INLINE real real_share(real a, real b) {
  return FPE_VECTOR_SAFE_DIV(a, b, 0);
}

#if KERNEL_BYTES < 32
KERNEL_INLINE real real_sqrt(real x) {
  return FPE_VECTOR_SAFE_SQRT(x);
}
#endif

#else

KERNEL_INLINE real real_share(real a, real b) {
  return FOR_NUMBER(fpe_safe_div)(a, b, 0);
}

KERNEL_INLINE real real_sqrt(real x) {
  return FOR_NUMBER(fpe_safe_sqrt)(x);
}

#endif

#endif
