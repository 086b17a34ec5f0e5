/* Correct source, in which no operation is reached with a bad operand. Run, it names the functions
 * that raise an exception all the same: those in which the compiler has hoisted one. */
#include <fenv.h>
#include <stdio.h>
#include <tgmath.h>

enum { COUNT = 64 };

#define GUARDED(DO, real)                                                                          \
  DO(real, positive, b > 0 ? a / b : -1)                                                           \
  DO(real, nonzero, b != 0 ? a / b : 0)                                                            \
  DO(real, inverted, b == 0 ? a : a / b)                                                           \
  DO(real, threshold, fabs(b) > (real)1e-9 ? a / b : 0)                                            \
  DO(real, tolerance, fabs(b) > tolerance ? a / b : 0)                                             \
  DO(real, unequal, b != c ? a / (b - c) : 0)                                                      \
  DO(real, product, b > 0 ? c / (a * b) : 0)                                                       \
  DO(real, length, b *b + c * c > 0 ? a / sqrt(b * b + c * c) : 1)                                 \
  DO(real, counted, n > 0 ? a / (real)n : 0)                                                       \
  DO(real, both, ((b > 0) & (a > 2)) ? a / b : 0)                                                  \
  DO(real, root, d >= 0 ? sqrt(d) : 0)                                                             \
  DO(real, gap, d > b ? sqrt(d - b) : 0)                                                           \
  DO(real, sign, a < 0 ? -c / a : c / a)                                                           \
  DO(real, floor, c / (b > 1 ? b : 1))                                                             \
  DO(real, magnitude, d < 0 ? -sqrt(fabs(d) + 1) : a)                                              \
  DO(real, unrelated, b > 0 ? c / a : 0)

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameter names a type. */
#define DATA(real) static real real##_a[COUNT], real##_b[COUNT], real##_c[COUNT], real##_d[COUNT]
DATA(float);
DATA(double);
static int counts[COUNT];

#define DEFINE(real, name, expression)                                                             \
  real real##_##name##_out[COUNT];                                                                 \
  __attribute__((noinline)) static void real##_##name(real tolerance) {                            \
    for (int i = 0; i < COUNT; i++) {                                                              \
      real a = real##_a[i], b = real##_b[i], c = real##_c[i], d = real##_d[i];                     \
      int n = counts[i];                                                                           \
      (void)a, (void)b, (void)c, (void)d, (void)n, (void)tolerance;                                \
      real##_##name##_out[i] = expression;                                                         \
    }                                                                                              \
  }
/* NOLINTEND(bugprone-macro-parentheses) */
GUARDED(DEFINE, float)
GUARDED(DEFINE, double)

#define RUN(real, name, expression)                                                                \
  feclearexcept(FE_ALL_EXCEPT);                                                                    \
  real##_##name((real)argc / 1024);                                                                \
  if (fetestexcept(FE_INVALID | FE_DIVBYZERO))                                                     \
    puts(#real "_" #name);

int main(int argc, char **argv) {
  (void)argv;
  for (int i = 0; i < COUNT; i++) {
    counts[i] = i % 3 * argc;
    double_a[i] = float_a[i] = (float)(argc + i);
    double_b[i] = float_b[i] = (float)counts[i];
    double_c[i] = float_c[i] = (float)(3 * counts[i]);
    double_d[i] = float_d[i] = (float)(2 * counts[i] - 2);
  }
  GUARDED(RUN, float)
  GUARDED(RUN, double)
}
