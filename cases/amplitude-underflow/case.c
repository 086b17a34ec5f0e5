#include <stdio.h>

__attribute__((noinline)) double flow_weight(float re, float im) {
#ifdef FIX
  return (double)re * re + (double)im * im;
#else
  return re * re + im * im; // FAULT
#endif
}

volatile float re = 1e-25f, im = 2e-25f;

int main(void) { printf("%g\n", flow_weight(re, im)); }
