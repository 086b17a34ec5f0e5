#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

enum { BINS = 64 };
float entries[BINS], error[BINS];

__attribute__((noinline)) void poisson_errors(void) {
#ifdef FIX
  fpe_safe_sqrt_lanesf(error, entries, BINS);
#else
  for (int bin = 0; bin < BINS; bin++)
    error[bin] = sqrtf(entries[bin]); // FAULT
#endif
}

int main(void) {
  for (int bin = 0; bin < BINS; bin++)
    entries[bin] = bin;
  poisson_errors();
  printf("%g %g\n", error[0], error[4]);
}
