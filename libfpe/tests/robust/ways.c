#include "ways.h"

#include <fpe/robust.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters name types. */

#define AS(real, pointer) ((real *)(pointer))
#define EACH_LANE for (int e = 0; e < LANES; e++)

#define DEFINE_SCALAR(f, real)                                                                     \
  static void classify_##real(int *out, const void *x) {                                           \
    const real *in = AS(const real, x);                                                            \
    EACH_LANE out[e] = fpe_isnan(in[e]) * IS_NAN + fpe_isinf(in[e]) * IS_INF +                     \
                       fpe_isfinite(in[e]) * IS_FINITE +                                           \
                       fpe_same_bits(in[e], in[0]) * IS_SAME_AS_FIRST;                             \
  }                                                                                                \
  static void divide_##real(void *out, const void *a, const void *b) {                             \
    EACH_LANE AS(real, out)[e] =                                                                   \
        fpe_safe_div##f(AS(const real, a)[e], AS(const real, b)[e], FALLBACK);                     \
  }                                                                                                \
  static void root_##real(void *out, const void *x) {                                              \
    EACH_LANE AS(real, out)[e] = fpe_safe_sqrt##f(AS(const real, x)[e]);                           \
  }                                                                                                \
  static void choose_##real(int *out, const void *cumulative, int count, const void *random) {     \
    EACH_LANE {                                                                                    \
      real sums[MOST_WEIGHTS] = {0};                                                               \
      for (int i = 0; i < count; i++)                                                              \
        sums[i] = AS(const real, cumulative)[i * LANES + e];                                       \
      out[e] = fpe_choose##f(sums, count, AS(const real, random)[e]);                              \
    }                                                                                              \
  }                                                                                                \
  /* After one lane, the other 31 are misaligned and take a step of every width. */                \
  static void divide_lanes_##real(void *out, const void *a, const void *b) {                       \
    memcpy(out, a, LANES * sizeof(real));                                                          \
    fpe_safe_div_lanes##f(AS(real, out), AS(real, out), AS(const real, b), FALLBACK, 1);           \
    fpe_safe_div_lanes##f(AS(real, out) + 1, AS(real, out) + 1, AS(const real, b) + 1, FALLBACK,   \
                          LANES - 1);                                                              \
  }                                                                                                \
  static void root_lanes_##real(void *out, const void *x) {                                        \
    fpe_safe_sqrt_lanes##f(AS(real, out), AS(const real, x), 1);                                   \
    fpe_safe_sqrt_lanes##f(AS(real, out) + 1, AS(const real, x) + 1, LANES - 1);                   \
  }                                                                                                \
  static void choose_lanes_##real(int *out, const void *cumulative, int count,                     \
                                  const void *random) {                                            \
    fpe_choose_lanes##f(out, AS(const real, cumulative), count, AS(const real, random), LANES);    \
  }

#define EACH_VECTOR(real, bytes) for (size_t e = 0; e < LANES; e += bytes / sizeof(real))

#define DEFINE_VECTOR(real, bytes)                                                                 \
  typedef real real##bytes __attribute__((vector_size(bytes)));                                    \
  static void divide_##real##bytes(void *out, const void *a, const void *b) {                      \
    EACH_VECTOR(real, bytes) {                                                                     \
      real##bytes top, bottom;                                                                     \
      memcpy(&top, AS(const real, a) + e, bytes);                                                  \
      memcpy(&bottom, AS(const real, b) + e, bytes);                                               \
      FPE_BARRIER(top);                                                                            \
      top = FPE_VECTOR_SAFE_DIV(top, bottom, FALLBACK);                                            \
      memcpy(AS(real, out) + e, &top, bytes);                                                      \
    }                                                                                              \
  }                                                                                                \
  static void root_##real##bytes(void *out, const void *x) {                                       \
    EACH_VECTOR(real, bytes) {                                                                     \
      real##bytes root;                                                                            \
      memcpy(&root, AS(const real, x) + e, bytes);                                                 \
      root = FPE_VECTOR_SAFE_SQRT(root);                                                           \
      memcpy(AS(real, out) + e, &root, bytes);                                                     \
    }                                                                                              \
  }                                                                                                \
  static void choose_##real##bytes(int *out, const void *cumulative, int count,                    \
                                   const void *random) {                                           \
    EACH_VECTOR(real, bytes) {                                                                     \
      real##bytes sums[MOST_WEIGHTS] = {{0}}, roll;                                                \
      for (int i = 0; i < count; i++)                                                              \
        memcpy(&sums[i], AS(const real, cumulative) + (size_t)i * LANES + e, bytes);               \
      memcpy(&roll, AS(const real, random) + e, bytes);                                            \
      FPE_VECTOR_CHOOSE(out + e, sums, count, roll);                                               \
    }                                                                                              \
  }

/* NOLINTEND(bugprone-macro-parentheses) */

#define WAY(real, name)                                                                            \
  {#name, sizeof(real), classify_##real, divide_##name, root_##name, choose_##name},
#define VECTOR_WAY(real, bytes) WAY(real, real##bytes)

#ifdef __GNUC__
#define VECTORS(DO)                                                                                \
  DO(float, 8) DO(float, 16) DO(float, 64) DO(double, 8) DO(double, 32) DO(double, 64)
#else
#define VECTORS(DO)
#endif

/* clang-format off */
DEFINE_SCALAR(f, float)
DEFINE_SCALAR(, double)
VECTORS(DEFINE_VECTOR)

const way ways[] = {
    WAY(float, float) WAY(float, lanes_float) WAY(double, double) WAY(double, lanes_double)
    VECTORS(VECTOR_WAY)
    {NULL, 0, NULL, NULL, NULL, NULL},
};
/* clang-format on */

long double absorb(long double x) {
  const long double large = 1180591620717411303424.0L * 1180591620717411303424.0L;
  x += large;
  FPE_BARRIER(x);
  return x - large;
}
