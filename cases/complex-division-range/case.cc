#include <complex>
#include <cstdio>

__attribute__((noinline)) std::complex<float> amplitude(std::complex<float> vertices,
                                                        std::complex<float> propagators) {
#ifdef FIX
  return std::complex<float>(std::complex<double>(vertices) / std::complex<double>(propagators));
#else
  return vertices / propagators; // FAULT
#endif
}

volatile float s = 1e7f; // GeV^2

int main() { std::printf("%g\n", amplitude({s, 1}, {s * s * s, s}).real()); }
