/* Kleiss, Stirling and Ellis's RAMBO. */
#include "fpe/me_kinematics.h"
#include "matrix_elements/kinematics/momenta.h"

/* Isotropic massless momenta with energies drawn from E exp(-E), taken to their own rest frame. */
static void massless_draw(fpe_me_random *random, int count, momentum *p) {
  momentum reversed_total = {0};
  for (int i = 0; i < count; i++) {
    double draws[4];
    for (int j = 0; j < 4; j++)
      draws[j] = fpe_me_random_uniform(random);
    p[i][0] = -log(draws[0] * draws[1]);
    momentum_point(p[i], p[i][0], 2 * draws[2], draws[3]);
    for (int axis = 0; axis < 4; axis++)
      reversed_total[axis] += axis ? -p[i][axis] : p[i][axis];
  }
  double mass = fpe_safe_sqrt(reversed_total[0] * reversed_total[0] -
                              momentum_length_squared(reversed_total));
  for (int i = 0; i < count; i++)
    fpe_me_boost(p[i], reversed_total, mass, p[i]);

  /* A large boost leaves a visible imbalance, which the hardest leg absorbs best. */
  int hardest = 0;
  for (int i = 1; i < count; i++)
    hardest = p[i][0] > p[hardest][0] ? i : hardest;
  for (int axis = 1; axis < 4; axis++) {
    p[hardest][axis] = 0;
    for (int i = 0; i < count; i++)
      p[hardest][axis] -= i == hardest ? 0 : p[i][axis];
  }
}

/* The massless volume, at the sum K of the three-momenta's lengths, times
 * K prod(|p| / E) / sum(|p|^2 / E). Past the range of a double it is the largest power of ten. */
static double weight(momentum *p, int count) {
  double length_sum = 0, speeds = 1, denominator = 0;
  for (int i = 0; i < count; i++) {
    double length = fpe_safe_sqrt(momentum_length_squared(p[i]));
    double speed = fpe_safe_div(length, p[i][0], 1);
    length_sum += length;
    speeds *= speed;
    denominator += length * speed;
  }
  double volume = fpe_safe_div(length_sum * speeds, denominator, 0) / (8 * M_PI);
  for (int n = 3; n <= count; n++) {
    double factor = length_sum * length_sum / (16 * M_PI * M_PI * (n - 1) * (n - 2));
    if (factor > 1 && volume > fpe_safe_div(1e308, fmax(factor, 1), 0))
      return 1e308;
    FPE_BARRIER(volume);
    volume *= factor;
  }
  return volume;
}

double fpe_me_rambo(fpe_me_random *random, const fpe_me_info *process, double energy,
                    double *momenta) {
  momentum *p = (momentum *)momenta, *outgoing = p + process->incoming;
  const double *mass = process->mass + process->incoming;
  int count = process->legs - process->incoming;
  energy = process_energy(process, energy);
  memset(p, 0, (size_t)process->legs * sizeof *p);
  if ((process->incoming == 2 && energy <= mass_sum(process->mass, 2)) ||
      (count > 1 && energy <= mass_sum(mass, count)))
    return 0;

  incoming_set(process, energy, p);
  if (count == 1) {
    outgoing[0][0] = energy;
    return 1;
  }
  massless_draw(random, count, outgoing);
  momenta_rescale(outgoing, mass, count, energy);
  return weight(outgoing, count);
}
