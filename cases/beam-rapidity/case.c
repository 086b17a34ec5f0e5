#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double rapidity(double e, double pz) {
#ifdef FIX
  return 0.5 * log(fpe_safe_div(e + pz, e - pz, 1e20));
#else
  return 0.5 * log((e + pz) / (e - pz)); // FAULT
#endif
}

volatile double e = 6500, pz = 6500;

int main(void) { printf("%g\n", rapidity(e, pz)); }
