#include <float.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) float for_output(double distance) {
#ifdef FIX
  return (float)fmin(distance, FLT_MAX);
#else
  return (float)distance; // FAULT
#endif
}

volatile double nearest_hit = DBL_MAX;

int main(void) { printf("%g\n", for_output(nearest_hit)); }
