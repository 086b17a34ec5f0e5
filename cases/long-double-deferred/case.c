#include <stdio.h>

__attribute__((noinline)) long double resonance(long double s, long double mass, long double width) {
#ifdef FIX
  long double offset = s - mass * mass;
  return 1 / (offset * offset + mass * mass * width * width);
#else
  long double offset = s - mass * mass;
  return 1 / (offset * offset); // FAULT
#endif
}

volatile long double s = 91 * 91, mass = 91, width = 2.5;

int main(void) { printf("%Lg\n", resonance(s, mass, width)); }
