#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double opening_angle(const double *a, const double *b) {
#ifdef FIX
  return fabs(atan2(a[0] * b[1] - a[1] * b[0], a[0] * b[0] + a[1] * b[1]));
#else
  double dot = a[0] * b[0] + a[1] * b[1];
  double lengths = sqrt(a[0] * a[0] + a[1] * a[1]) * sqrt(b[0] * b[0] + b[1] * b[1]);
  return fabs(acos(dot / lengths)); // FAULT
#endif
}

double jet[2] = {2, 3}, track[2] = {4, 6};

int main(void) { printf("%g\n", opening_angle(jet, track)); }
