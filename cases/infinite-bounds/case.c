#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double starting_value(double low, double high) {
#ifdef FIX
  return fpe_isinf(low) || fpe_isinf(high) ? fmin(fmax(0, low), high) : (low + high) / 2;
#else
  return (low + high) / 2; // FAULT
#endif
}

volatile double low = -INFINITY, high = INFINITY;

int main(void) { printf("%g\n", starting_value(low, high)); }
