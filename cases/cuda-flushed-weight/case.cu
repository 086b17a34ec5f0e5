#include <cstdio>

__global__ void square(double *weight, float amplitude) {
#ifdef FIX
  *weight = (double)amplitude * amplitude;
#else
  *weight = amplitude * amplitude; // FAULT
#endif
}

int main() {
  double *weight;
  if (cudaMallocManaged(&weight, sizeof *weight) != cudaSuccess)
    return 1;
  square<<<1, 1>>>(weight, 1e-20f);
  if (cudaDeviceSynchronize() != cudaSuccess)
    return 1;
  std::printf("%g\n", *weight);
  return *weight > 0 ? 0 : 3;
}
