/* Chooses among the builds of kernel.c that CMakeLists.txt makes. */
#include "matrix_elements/backends/cpu/kernel.h"

/* X(enumerator, name in the build, whether the processor has it), the widest last. */
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
#define SIMD_ISAS(X)                                                                               \
  X(FPE_ME_ISA_SSE4, sse4, HAS("sse4.2"))                                                          \
  X(FPE_ME_ISA_AVX2, avx2, HAS("avx2") && HAS("fma"))                                              \
  X(FPE_ME_ISA_AVX512, avx512, HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl"))
#elif defined(__aarch64__)
#define SIMD_ISAS(X) X(FPE_ME_ISA_NEON, neon, true)
#else
#define SIMD_ISAS(X)
#endif
#define ISAS(X) X(FPE_ME_ISA_SCALAR, scalar, true) SIMD_ISAS(X)

#define DECLARE(ISA, name, available)                                                              \
  extern const cpu_kernel kernel_##name##_double, kernel_##name##_mixed, kernel_##name##_float;
ISAS(DECLARE)
extern const cpu_kernel kernel_scalar_extended;

bool fpe_me_isa_available(fpe_me_isa isa) {
#define IS_AVAILABLE(ISA, name, available) || (isa == (ISA) && (available))
  return isa == FPE_ME_ISA_BEST ISAS(IS_AVAILABLE);
}

fpe_me_isa cpu_best_isa(void) {
  fpe_me_isa best = FPE_ME_ISA_NEON;
  while (!fpe_me_isa_available(best))
    best--;
  return best;
}

const cpu_kernel *cpu_kernel_find(fpe_me_isa isa, fpe_me_precision precision) {
#define ROW(ISA, name, available)                                                                  \
  [ISA] = {&kernel_##name##_double, &kernel_##name##_mixed, &kernel_##name##_float,                \
           &kernel_scalar_extended},
  static const cpu_kernel *const kernels[][PRECISION_COUNT] = {ISAS(ROW)};
  return kernels[isa][precision];
}
