#include <limits.h>
#include <stdio.h>

__attribute__((noinline)) long long per_charge(int signed_count, int charge) {
#ifdef FIX
  return (long long)signed_count / charge;
#else
  return signed_count / charge; // FAULT
#endif
}

volatile int missing = INT_MIN, charge = -1;

int main(void) { printf("%lld\n", per_charge(missing, charge)); }
