/* Uses every helper in device code. It is compiled by nvcc and by NVRTC. */
#include <fpe/robust.h>

extern "C" __global__ void use_all(double *d, float *f, int *out) {
  FPE_BARRIER(d[0]);
  FPE_BARRIER(f[0]);
  d[1] = fpe_safe_sqrt(fpe_safe_div(d[2], d[3], fpe_from_bits(1)));
  f[1] = fpe_safe_sqrtf(fpe_safe_divf(f[2], f[3], fpe_from_bitsf(1)));
  out[0] = fpe_isnan(d[4]) + fpe_isinf(f[4]) + fpe_isfinite(d[5]) + fpe_same_bits(f[5], f[6]);
  out[1] = fpe_choose(d, 4, d[6]) + fpe_choosef(f, 4, f[6]);
  fpe_safe_div_lanes(d + 8, d, d + 2, 0, 2);
  fpe_safe_sqrt_lanesf(f + 8, f, 2);
  fpe_choose_lanes(out + 2, d, 2, d + 4, 2);
}
