#include <fpe/robust.h>
#include <immintrin.h>
#include <stdio.h>

__attribute__((noinline)) void normalise_tail(double *value, const double *norm, int count) {
  __mmask8 live = (1u << count) - 1;
  __m512d top = _mm512_maskz_loadu_pd(live, value), bottom = _mm512_maskz_loadu_pd(live, norm);
#ifdef FIX
  __m512d quotient = FPE_VECTOR_SAFE_DIV(top, bottom, 0);
#else
  __m512d quotient = top / bottom; // FAULT
#endif
  _mm512_mask_storeu_pd(value, live, quotient);
}

double value[8] = {1, 2, 3, 4, 5}, norm[8] = {2, 2, 2, 2, 2};
volatile int count = 5;

int main(void) {
  normalise_tail(value, norm, count);
  printf("%g\n", value[4]);
}
