#include <inttypes.h>
#include <stdio.h>

__attribute__((noinline)) uint64_t acceptance_threshold(double probability) {
  return (uint64_t)(probability * 0x1p64); // FAULT
}

volatile double probability = 0.75;

int main(void) { printf("%" PRIx64 "\n", acceptance_threshold(probability)); }
