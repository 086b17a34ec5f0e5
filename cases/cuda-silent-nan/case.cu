#include <cstdio>
#include <fpe/robust.h>

__global__ void channel_share(double *share, double numerator, double denominator) {
#ifdef FIX
  *share = fpe_safe_div(numerator, denominator, 0);
#else
  *share = numerator / denominator;
#endif
}

__attribute__((noinline)) bool is_accepted(double share, double random) {
  return share > random; // FAULT
}

int main() {
  double *share;
  if (cudaMallocManaged(&share, sizeof *share) != cudaSuccess)
    return 1;
  channel_share<<<1, 1>>>(share, 0, 0);
  if (cudaDeviceSynchronize() != cudaSuccess)
    return 1;
  std::printf("%d\n", is_accepted(*share, 0.5));
}
