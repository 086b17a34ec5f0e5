#include <assert.h>
#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double total(const double *weights, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
#ifdef FIX
    if (!fpe_isnan(weights[i]))
#endif
      sum += weights[i];
  assert(fpe_isfinite(sum)); // FAULT
  return sum;
}

double weights[3] = {0.5, NAN, 0.25};

int main(void) { printf("%g\n", total(weights, 3)); }
