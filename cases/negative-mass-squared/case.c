#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double mass(double e, double pt, double pz) {
#ifdef FIX
  return fpe_safe_sqrt(e * e - pt * pt - pz * pz);
#else
  return sqrt(e * e - pt * pt - pz * pz); // FAULT
#endif
}

volatile double e = 14.1421, pt = 10, pz = 10; // as printed with six digits

int main(void) { printf("%g\n", mass(e, pt, pz)); }
