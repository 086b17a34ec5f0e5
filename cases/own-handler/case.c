#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void give_up(int number) { _exit(write(2, "math error\n", 11) > 0 ? number : 1); }

__attribute__((noinline)) double longitudinal_polarisation(double energy, double mass) {
#ifdef FIX
  if (mass == 0)
    return 0;
#endif
  return energy / mass; // FAULT
}

volatile double energy = 45, mass = 0;

int main(void) {
  signal(SIGFPE, give_up);
  printf("%g\n", longitudinal_polarisation(energy, mass));
}
