#include "matrix_elements/kinematics/extreme.h"

#include "matrix_elements/kinematics/momenta.h"

const char *const extreme_names[EXTREME_KIND_COUNT] = {"ordinary",  "along beam", "at rest",
                                                       "soft",      "collinear",  "boosted",
                                                       "off shell", "zero",       "wild"};

static int index_draw(fpe_me_random *random, int count) {
  return (int)(fpe_me_random_uniform(random) * count);
}

static double decades_draw(fpe_me_random *random, int lowest, int highest) {
  return pow(10, lowest + (highest - lowest) * fpe_me_random_uniform(random));
}

/* Turns p, keeping its length, to lie along the axis or at a small angle to it. */
static void momentum_align(fpe_me_random *random, momentum p, const momentum axis) {
  double angle = index_draw(random, 8) ? decades_draw(random, -12, 0) : 0;
  momentum_point(p, sqrt(momentum_length_squared(p)), angle * angle / 2,
                 fpe_me_random_uniform(random));
  fpe_me_rotxxx(p, axis, p);
}

/* Changes one outgoing leg. Another takes the recoil, and all go back on shell. */
static void outgoing_distort(fpe_me_random *random, const fpe_me_info *process, extreme_kind kind,
                             double energy, momentum *p) {
  int count = process->legs - process->incoming;
  if (count < 2)
    return;
  int first = index_draw(random, count), step = 1 + index_draw(random, count - 1);
  int partner = (first + step) % count;
  int recoil = count == 2 ? partner : (first + step % (count - 1) + 1) % count;
  if (kind == EXTREME_BEAM) {
    momentum_align(random, p[first], (momentum){0, 0, 0, index_draw(random, 2) ? 1 : -1});
  } else if (kind == EXTREME_COLLINEAR) {
    momentum_align(random, p[first], p[partner]);
  } else {
    double scale = kind == EXTREME_SOFT ? decades_draw(random, -12, 0) : 0;
    for (int axis = 1; axis < 4; axis++)
      p[first][axis] *= scale;
  }
  for (int axis = 1; axis < 4; axis++) {
    p[recoil][axis] = 0;
    for (int i = 0; i < count; i++)
      p[recoil][axis] -= i == recoil ? 0 : p[i][axis];
  }
  momenta_rescale(p, process->mass + process->incoming, count, energy);
}

static void event_boost(fpe_me_random *random, int legs, momentum *p) {
  double length = decades_draw(random, 0, 6);
  double one_minus_cos = index_draw(random, 2) ? 0 : 2 * fpe_me_random_uniform(random);
  momentum frame = {hypot(1, length)};
  momentum_point(frame, length, one_minus_cos, fpe_me_random_uniform(random));
  for (int i = 0; i < legs; i++) {
    fpe_me_boost(p[i], frame, 1, p[i]);
    p[i][0] = fabs(p[i][0]);
  }
}

static void off_shell_draw(fpe_me_random *random, const fpe_me_info *process, double *momenta) {
  double energy = decades_draw(random, -3, 7);
  fpe_me_info massless = {.legs = process->legs, .incoming = process->incoming};
  if (process->incoming == 1 || process->legs == 3)
    massless.mass[process->incoming == 1 ? 0 : 2] = energy;
  fpe_me_rambo(random, &massless, energy, momenta);
  double error = index_draw(random, 2) ? decades_draw(random, -12, 0) : 0;
  for (int i = 0; i < 4 * process->legs; i++)
    momenta[i] *= 1 + error * (2 * fpe_me_random_uniform(random) - 1);
}

static void zeros_put(fpe_me_random *random, int legs, double *momenta) {
  int run = index_draw(random, 2) ? 4 : 1;
  double share = 1.25 * fpe_me_random_uniform(random);
  for (int i = 0; i < 4 * legs; i += run)
    if (fpe_me_random_uniform(random) < share)
      memset(momenta + i, 0, (size_t)run * sizeof *momenta);
}

/* Replaces exponents: all by about the same, which keeps the event's shape, or a few by any. */
static void exponents_scatter(fpe_me_random *random, int legs, double *momenta) {
  int common = index_draw(random, 2) ? index_draw(random, 2100) - 1050 : 0;
  for (int i = 0; i < 4 * legs; i++) {
    uint64_t bits = fpe_to_bits(momenta[i]);
    int exponent = (int)(bits >> 52 & 0x7ff);
    if (common && exponent)
      exponent += common;
    else if (!common && index_draw(random, 4) == 0)
      exponent = index_draw(random, 2047);
    exponent = exponent < 0 ? 0 : exponent > 2046 ? 2046 : exponent;
    momenta[i] = fpe_from_bits((bits & ~(0x7ffULL << 52)) | (uint64_t)exponent << 52);
  }
}

void extreme_draw(fpe_me_random *random, const fpe_me_info *process, extreme_kind kind,
                  double *momenta) {
  momentum *p = (momentum *)momenta;
  double energy = process_energy(process, process_threshold(process) + decades_draw(random, -3, 7));
  fpe_me_rambo(random, process, energy, momenta);
  switch (kind) {
  case EXTREME_ORDINARY:
    break;
  case EXTREME_BOOSTED:
    event_boost(random, process->legs, p);
    break;
  case EXTREME_OFF_SHELL:
    off_shell_draw(random, process, momenta);
    break;
  case EXTREME_ZERO:
    zeros_put(random, process->legs, momenta);
    break;
  case EXTREME_WILD:
    exponents_scatter(random, process->legs, momenta);
    break;
  default:
    outgoing_distort(random, process, kind, energy, p + process->incoming);
  }
}
