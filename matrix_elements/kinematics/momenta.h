/* Steps that every way of drawing an event shares. */
#ifndef FPE_ME_KINEMATICS_MOMENTA_H
#define FPE_ME_KINEMATICS_MOMENTA_H

#include <math.h>

#include "fpe/me.h"
#include "fpe/robust.h"

typedef double momentum[4];

static inline double momentum_length_squared(const momentum p) {
  return p[1] * p[1] + p[2] * p[2] + p[3] * p[3];
}

/* A three-momentum from polar coordinates. The energy is left alone. */
static inline void momentum_point(momentum p, double length, double one_minus_cos, double turn) {
  double transverse = length * fpe_safe_sqrt(one_minus_cos * (2 - one_minus_cos));
  p[1] = transverse * cos(2 * M_PI * turn);
  p[2] = transverse * sin(2 * M_PI * turn);
  p[3] = length * (1 - one_minus_cos);
}

/* The three-momentum of either product of a two-body decay, in the parent's rest frame. */
static inline double two_body_momentum(double parent, double first, double second) {
  double sum = first + second, difference = first - second;
  return fpe_safe_div(fpe_safe_sqrt((parent - sum) * (parent + sum)) *
                          fpe_safe_sqrt((parent - difference) * (parent + difference)),
                      2 * parent, 0);
}

static inline double mass_sum(const double *mass, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += mass[i];
  return sum;
}

/* The total energy at and below which a process has no phase space. */
static inline double process_threshold(const fpe_me_info *process) {
  return fmax(mass_sum(process->mass, process->incoming),
              mass_sum(process->mass + process->incoming, process->legs - process->incoming));
}

/* The energy asked for, unless the process fixes it. */
static inline double process_energy(const fpe_me_info *process, double energy) {
  if (process->incoming == 1)
    return process->mass[0];
  return process->legs == 3 ? process->mass[2] : energy;
}

/* Sets the incoming legs: at rest, or head on along z. */
void incoming_set(const fpe_me_info *process, double energy, momentum *p);

/* Scales three-momenta by one factor, and puts them on shell, so that their energies add up to
 * `energy`. */
void momenta_rescale(momentum *p, const double *mass, int count, double energy);

#endif
