#include <math.h>
#include <stdio.h>

__attribute__((noinline)) float length(float x, float y) {
#ifdef FIX
  return hypotf(x, y);
#else
  return sqrtf(x * x + y * y); // FAULT
#endif
}

volatile float x = 3e20f, y = 4e20f; // eV

int main(void) { printf("%g\n", length(x, y)); }
