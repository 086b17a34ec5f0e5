#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double entropy_term(double p) {
#ifdef FIX
  return p > 0 ? -p * log(p) : 0;
#else
  return -p * log(p); // FAULT
#endif
}

volatile double probability = 0;

int main(void) { printf("%g\n", entropy_term(probability)); }
