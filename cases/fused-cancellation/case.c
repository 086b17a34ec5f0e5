#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double mass(double energy, double momentum) {
#ifdef FIX
  return sqrt((energy - momentum) * (energy + momentum));
#else
  return sqrt(energy * energy - momentum * momentum); // FAULT
#endif
}

volatile double photon_energy = 0.1;

int main(void) { printf("%g\n", mass(photon_energy, photon_energy)); }
