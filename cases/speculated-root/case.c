#include <fpe/robust.h>
#include <math.h>
#include <stdio.h>

enum { PARTICLES = 64 };
double mass2[PARTICLES], mass[PARTICLES];

__attribute__((noinline)) void masses(void) {
#ifdef FIX
  fpe_safe_sqrt_lanes(mass, mass2, PARTICLES);
#else
  for (int i = 0; i < PARTICLES; i++) mass[i] = mass2[i] > 0 ? sqrt(mass2[i]) : 0; // FAULT
#endif
}

int main(void) {
  for (int i = 0; i < PARTICLES; i++)
    mass2[i] = i % 4 ? 25 : -1e-9;
  masses();
  printf("%g %g\n", mass[0], mass[1]);
}
