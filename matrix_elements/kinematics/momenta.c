#include "matrix_elements/kinematics/momenta.h"

void incoming_set(const fpe_me_info *process, double energy, momentum *p) {
  const double *mass = process->mass;
  double beam = process->incoming == 1 ? 0 : two_body_momentum(energy, mass[0], mass[1]);
  if (process->incoming == 2 && mass[0] == 0 && mass[1] == 0)
    beam = energy / 2; /* without rounding */
  for (int i = 0; i < process->incoming; i++) {
    p[i][0] = hypot(mass[i], beam);
    p[i][1] = p[i][2] = 0;
    p[i][3] = i ? -beam : beam;
  }
}

/* Newton's method. The energy is convex in the factor, so from above it only ever steps down. */
void momenta_rescale(momentum *p, const double *mass, int count, double energy) {
  double squared[FPE_ME_MAX_LEGS], length_sum = 0, rest = mass_sum(mass, count);
  for (int i = 0; i < count; i++) {
    squared[i] = momentum_length_squared(p[i]);
    length_sum += fpe_safe_sqrt(squared[i]);
  }
  double factor = fpe_safe_div(fpe_safe_sqrt((energy - rest) * (energy + rest)), length_sum, 0);
  for (int steps_left = 100;; steps_left--) {
    double excess = -energy, slope = 0;
    for (int i = 0; i < count; i++) {
      p[i][0] = fpe_safe_sqrt(mass[i] * mass[i] + factor * factor * squared[i]);
      excess += p[i][0];
      slope += fpe_safe_div(factor * squared[i], p[i][0], 0);
    }
    double next = factor - fpe_safe_div(excess, slope, 0);
    if (steps_left == 0 || excess <= 2e-16 * energy || next >= factor || next <= 0)
      break;
    factor = next;
  }
  for (int i = 0; i < count; i++)
    for (int axis = 1; axis < 4; axis++)
      p[i][axis] *= factor;
}
