#include <cstdio>

__attribute__((noinline)) void fill(double *histogram, int bin, double weight) {
  histogram[bin] += weight; // FAULT
}

volatile int bins = 100;

int main() {
#ifdef FIX
  double *histogram = new double[bins]();
#else
  double *histogram = new double[bins];
#endif
  fill(histogram, bins / 2, 0.5);
  std::printf("%g\n", histogram[bins / 2]);
  delete[] histogram;
}
