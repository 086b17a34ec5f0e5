#include <fenv.h>
#include <stdio.h>

static void library_initialise(void) { fesetenv(FE_DFL_ENV); }

__attribute__((noinline)) double slope(double rise, double left, double right) {
#ifdef FIX
  if (left == right)
    return 0;
#endif
  return rise / (right - left); // FAULT
}

volatile double rise = 0.25, knots[2] = {4.75, 4.75}; // repeated at a flavour threshold

int main(void) {
  library_initialise();
  printf("%g\n", slope(rise, knots[0], knots[1]));
}
