#include <stdio.h>
#include <time.h>

enum { STEPS = 1000000 };

__attribute__((noinline)) float decay(float state, float factor) {
#ifdef FIX
  return state > 1e-30f ? state * factor : 0;
#else
  return state * factor; // FAULT
#endif
}

volatile float factor = 0.99f;

int main(void) {
  float state = 1;
  clock_t start = clock();
  for (int step = 0; step < STEPS; step++)
    state = decay(state, factor);
  clock_t ticks = clock() - start;
  printf("%.1f ns a step, ending at %g\n", 1e9 * ticks / CLOCKS_PER_SEC / STEPS, state);
}
