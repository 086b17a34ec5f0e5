#include <fpe/robust.h>
#include <stdio.h>

typedef float pair __attribute__((vector_size(8)));

__attribute__((noinline)) void to_cells(pair *position, const pair *pitch) {
#ifdef FIX
  *position = FPE_VECTOR_SAFE_DIV(*position, *pitch, 0);
#else
  *position /= *pitch; // FAULT
#endif
}

pair position = {640, 480}, pitch = {2, 4};

int main(void) {
  to_cells(&position, &pitch);
  printf("%g %g\n", position[0], position[1]);
}
