#include <fpe/robust.h>
#include <stdio.h>

enum { BINS = 64 };
double sum[BINS], count[BINS], mean[BINS];

__attribute__((noinline)) void profile(void) {
#ifdef FIX
  fpe_safe_div_lanes(mean, sum, count, -1, BINS);
#else
  for (int bin = 0; bin < BINS; bin++) {
    double total = sum[bin], entries = count[bin];
    mean[bin] = entries > 0 ? total / entries : -1; // FAULT
  }
#endif
}

int main(void) {
  for (int bin = 0; bin < BINS; bin++) {
    sum[bin] = 5;
    count[bin] = bin % 8;
  }
  profile();
  printf("%g %g\n", mean[0], mean[1]);
}
