#include <math.h>
#include <stdio.h>

static const double w_mass = 80.419, w_width = 2.0476;

static double propagator_squared(double q2, double width) {
  double offset = q2 - w_mass * w_mass;
  return 1 / (offset * offset + w_mass * w_mass * width * width);
}

static double reference(double q2) { return propagator_squared(q2, q2 < 0 ? 0 : w_width); }

static double port(double q2) {
#ifdef FIX
  return propagator_squared(q2, q2 < 0 ? 0 : w_width);
#else
  return propagator_squared(q2, w_width); // FAULT
#endif
}

volatile double t = -100;

int main(void) {
  double shift = port(t) / reference(t) - 1;
  printf("the port differs from the reference by %.1e\n", shift);
  return fabs(shift) < 1e-12 ? 0 : 3;
}
