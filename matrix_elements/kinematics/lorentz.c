#include "fpe/me_kinematics.h"
#include "fpe/robust.h"

void fpe_me_boost(const double p[4], const double q[4], double mass, double out[4]) {
  double projection = p[1] * q[1] + p[2] * q[2] + p[3] * q[3];
  double energy = fpe_safe_div(p[0] * q[0] + projection, mass, p[0]);
  double along = fpe_safe_div(p[0] + fpe_safe_div(projection, q[0] + mass, 0), mass, 0);
  for (int i = 1; i < 4; i++)
    out[i] = p[i] + along * q[i];
  out[0] = energy;
}

/* Written as a branch on qt, these divisions are what compilers hoist or pair up with an idle lane.
 * Here each is guarded, and its fallback is the limit along the axis. */
void fpe_me_rotxxx(const double p[4], const double q[4], double out[4]) {
  double transverse_squared = q[1] * q[1] + q[2] * q[2];
  double transverse = fpe_safe_sqrt(transverse_squared);
  double length = fpe_safe_sqrt(transverse_squared + q[3] * q[3]);
  double cos_theta = fpe_safe_div(q[3], length, 1), sin_theta = fpe_safe_div(transverse, length, 0);
  double cos_phi = fpe_safe_div(q[1], transverse, 1), sin_phi = fpe_safe_div(q[2], transverse, 0);

  double x = cos_theta * p[1] + sin_theta * p[3], z = cos_theta * p[3] - sin_theta * p[1];
  double y = transverse > 0 ? p[2] : cos_theta * p[2];
  out[0] = p[0];
  out[1] = cos_phi * x - sin_phi * y;
  out[2] = sin_phi * x + cos_phi * y;
  out[3] = z;
}
