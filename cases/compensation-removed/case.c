#include <fpe/robust.h>
#include <stdio.h>

#ifdef FIX
#define KEEP(x) FPE_BARRIER(x)
#else
#define KEEP(x)
#endif

volatile float first = 1, small = 0x1p-30f;

int main(void) {
  float sum = first, lost = 0;
  for (int i = 0; i < 1 << 20; i++) {
    float term = small - lost;
    KEEP(term);
    float next = sum + term;
    KEEP(next);
    float added = next - sum;
    KEEP(added);
    lost = added - term; // FAULT
    KEEP(lost);
    sum = next;
  }
  printf("%.7f\n", sum);
  return sum > 1.0009f ? 0 : 3;
}
