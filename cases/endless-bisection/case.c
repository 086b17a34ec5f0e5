#include <stdio.h>

static double root_of(double square, double low, double high) {
  double x = (low + high) / 2;
#ifdef FIX
  if (x == low || x == high)
    return x;
#endif
  if (high - low < 1e-15)
    return x;
  return root_of(square, x * x < square ? x : low, x * x < square ? high : x); // FAULT
}

int main(void) { printf("%g\n", root_of(2e6, 0, 2e3)); }
