#include <array>
#include <cstdio>

std::array<double, 10> grid;

__attribute__((noinline)) double sample(double random) {
#ifdef FIX
  double x = random;
#else
  float x = random;
#endif
  return grid.at(static_cast<int>(x * grid.size())); // FAULT
}

volatile double random_number = 0.99999999;

int main() { std::printf("%g\n", sample(random_number)); }
