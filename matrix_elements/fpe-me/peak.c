#include "matrix_elements/fpe-me/peak.h"

#include <math.h>

#include "matrix_elements/fpe-me/command.h"

enum { CHAINS = 12, STEPS = 100000, TRIALS = 100 }; /* enough chains to hide the latency */

#ifdef __x86_64__
#define REGISTER "+v"
#else
#define REGISTER "+w"
#endif

/* The empty asm keeps each chain in its own register. Returns the flops done. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters name types and attributes. */
#define DEFINE_LOOP(name, attributes, real, vector_attribute)                                      \
  attributes static double name(void) {                                                            \
    typedef real vector_attribute vector;                                                          \
    vector zero = {0}, half = zero + (real)0.5, sums[CHAINS];                                      \
    __asm__("" : REGISTER(half));                                                                  \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = zero + (real)i;            \
    for (int step = 0; step < STEPS; step++)                                                       \
      _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) {                                  \
        vector sum = sums[i] * half + half;                                                        \
        __asm__ volatile("" : REGISTER(sum));                                                      \
        sums[i] = sum;                                                                             \
      }                                                                                            \
    return 2.0 * CHAINS * STEPS * (double)sizeof(vector) / sizeof(real);                           \
  }
#define DEFINE_LOOPS(isa, attributes, vector_attribute)                                            \
  DEFINE_LOOP(isa##_double, attributes, double, vector_attribute)                                  \
  DEFINE_LOOP(isa##_float, attributes, float, vector_attribute)
/* NOLINTEND(bugprone-macro-parentheses) */
#define BYTES(count) __attribute__((vector_size(count)))

#if defined(__x86_64__) || defined(__aarch64__)
DEFINE_LOOPS(scalar, , )
DEFINE_LOOPS(narrow, , BYTES(16))
#endif
#ifdef __x86_64__
DEFINE_LOOPS(avx2, __attribute__((target("avx2,fma"))), BYTES(32))
DEFINE_LOOPS(avx512, __attribute__((target("avx512f"))), BYTES(64))
#endif

static double (*const loops[FPE_ME_ISA_NEON + 1][2])(void) = {
    [FPE_ME_ISA_BEST] = {NULL, NULL},
#if defined(__x86_64__) || defined(__aarch64__)
    [FPE_ME_ISA_SCALAR] = {scalar_double, scalar_float},
    [FPE_ME_ISA_SSE4] = {narrow_double, narrow_float},
    [FPE_ME_ISA_NEON] = {narrow_double, narrow_float},
#endif
#ifdef __x86_64__
    [FPE_ME_ISA_AVX2] = {avx2_double, avx2_float},
    [FPE_ME_ISA_AVX512] = {avx512_double, avx512_float},
#endif
};

/* The best of many short trials, some of which no other program interrupts. */
double peak_measure(fpe_me_isa isa, fpe_me_precision precision) {
  double (*loop)(void) = loops[isa][precision == FPE_ME_FLOAT];
  double best = 0;
  for (int trial = 0; loop && precision != FPE_ME_EXTENDED && trial < TRIALS; trial++) {
    double start = seconds_now(), flops = loop();
    best = fmax(best, flops / fmax(seconds_now() - start, 1e-9));
  }
  return best;
}
