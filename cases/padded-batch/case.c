#include <stdio.h>

typedef float batch __attribute__((vector_size(16)));

__attribute__((noinline)) void propagators(const float *s, float *out, int events) {
  batch padded = {0};
  for (int lane = 0; lane < 4; lane++)
#ifdef FIX
    padded[lane] = s[lane < events ? lane : events - 1];
#else
    padded[lane] = lane < events ? s[lane] : 0;
#endif
  batch result = 1 / padded; // FAULT
  for (int lane = 0; lane < events; lane++)
    out[lane] = result[lane];
}

float s[4] = {100, 400, 900}, out[4];
volatile int events = 3;

int main(void) {
  propagators(s, out, events);
  printf("%g\n", out[2]);
}
