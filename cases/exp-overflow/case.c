#include <math.h>
#include <stdio.h>

__attribute__((noinline)) double posterior(double log_signal, double log_background) {
#ifdef FIX
  double top = fmax(log_signal, log_background), signal = exp(log_signal - top);
  return signal / (signal + exp(log_background - top));
#else
  double signal = exp(log_signal); // FAULT
  return signal / (signal + exp(log_background));
#endif
}

volatile double log_signal = 800, log_background = 700;

int main(void) { printf("%g\n", posterior(log_signal, log_background)); }
