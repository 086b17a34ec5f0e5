#include <math.h>
#include <stdio.h>

__attribute__((noinline)) int bin_of(double x, double width, int overflow_bin) {
#ifdef FIX
  return (int)fmin(x / width, overflow_bin);
#else
  int bin = (int)(x / width); // FAULT
  return bin < overflow_bin ? bin : overflow_bin;
#endif
}

volatile double x = 3e6, width = 1e-6;

int main(void) { printf("%d\n", bin_of(x, width, 100)); }
