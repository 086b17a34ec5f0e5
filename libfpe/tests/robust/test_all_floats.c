/* Every float against the C library. This file is compiled with -ffast-math -fno-builtin. */
#include <fpe/robust.h>

#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

enum { BLOCK = 1 << 12 };

static void tests_agree_on_every_float(void **state) {
  (void)state;
  uint64_t nans = 0;
  feclearexcept(FE_ALL_EXCEPT);
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits++) {
    float x = fpe_from_bitsf((uint32_t)bits);
    int kind = __fpclassifyf(x), is_nan = kind == FP_NAN, is_inf = kind == FP_INFINITE;
    if ((fpe_isnan(x) ^ is_nan) | (fpe_isinf(x) ^ is_inf) | (fpe_isfinite(x) == (is_nan | is_inf)))
      fail_msg("0x%08x", (unsigned)bits);
    nans += (uint64_t)is_nan;
  }
  assert_int_equal(nans, 2 * ((1 << 23) - 1));
  assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
}

static void roots_agree_on_every_finite_float(void **state) {
  (void)state;
  const uint32_t infinity = 0x7f800000, sign = 0x80000000;
  static uint32_t positive[BLOCK], negative[BLOCK], zeroes[BLOCK];
  static float x[BLOCK], got[BLOCK], wanted[BLOCK];
  feclearexcept(FE_ALL_EXCEPT);
  for (uint32_t start = 0; start < infinity; start += BLOCK) {
    for (uint32_t i = 0; i < BLOCK; i++) {
      positive[i] = start + i;
      negative[i] = (start + i) | sign;
    }
    memcpy(x, positive, sizeof x);
    for (int i = 0; i < BLOCK; i++)
      wanted[i] = sqrtf(x[i]);
    fpe_safe_sqrt_lanesf(got, x, BLOCK);
    int differs = memcmp((void *)got, (void *)wanted, sizeof got);
    memcpy(x, negative, sizeof x);
    fpe_safe_sqrt_lanesf(got, x, BLOCK);
    if (differs || memcmp((void *)got, zeroes, sizeof got) != 0)
      fail_msg("from 0x%08x", start);
  }
  assert_int_equal(fetestexcept(FE_INVALID), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(tests_agree_on_every_float),
                                     cmocka_unit_test(roots_agree_on_every_finite_float)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
