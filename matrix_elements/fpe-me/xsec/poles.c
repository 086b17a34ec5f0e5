#include "matrix_elements/fpe-me/xsec/poles.h"

#include <stdio.h>

static bool is_gauge_boson(const fpe_me_info *process, int leg) {
  return process->pdg[leg] == 21 || process->pdg[leg] == 22;
}

static int outgoing_count(const fpe_me_info *process) {
  return process->legs - process->incoming;
}

/* Two outgoing legs are back to back, so a cut on one is a cut on both. */
static bool is_kept_from_beam(const fpe_me_info *process, const cuts *given, int leg) {
  bool is_cut = outgoing_count(process) == 2 ? given->leg_count > 0 : cuts_apply_to(given, leg);
  return is_cut && (given->pt > 0 || given->eta > 0);
}

static bool is_kept_hard(const fpe_me_info *process, const cuts *given, int leg) {
  bool is_hard = given->pt > 0;
  for (int i = 0; i < given->leg_count; i++)
    is_hard |= given->legs[i] != leg && given->mass > process->mass[given->legs[i]];
  return outgoing_count(process) == 2 || (is_hard && cuts_apply_to(given, leg));
}

static bool soft_find(const fpe_me_info *process, const cuts *given, int leg, char *advice) {
  if (!is_gauge_boson(process, leg) || is_kept_hard(process, given, leg))
    return false;
  snprintf(advice, ADVICE_SIZE, "leg %d is soft: cut it with --pt", leg + 1);
  return true;
}

/* A propagator that splits into two outgoing legs, at their threshold. */
static bool splitting_find(const fpe_me_info *process, const cuts *given, const propagator *pole,
                           char *advice) {
  int first = __builtin_ctz(pole->legs), second = 31 - __builtin_clz(pole->legs);
  if (__builtin_popcount(pole->legs) != 2 || outgoing_count(process) == 2 ||
      pole->mass != process->mass[first] + process->mass[second])
    return false;
  if (pole->mass > 0)
    return soft_find(process, given, first, advice) || soft_find(process, given, second, advice);
  if (cuts_apply_to(given, first) && cuts_apply_to(given, second) &&
      (given->mass > 0 || (given->distance > 0 && given->pt > 0)))
    return false;
  snprintf(advice, ADVICE_SIZE,
           "legs %d and %d are collinear or soft: cut both with --mass, or with --pt and --dr",
           first + 1, second + 1);
  return true;
}

/* A beam that turns into one outgoing leg and the propagator, at their threshold. The other beam
 * makes the `rest`. */
static bool emission_find(const fpe_me_info *process, const cuts *given, const propagator *pole,
                          int beam, uint32_t emitted, uint32_t rest, char *advice) {
  int leg = __builtin_ctz(emitted);
  if (__builtin_popcount(emitted) != 1 || process->mass[leg] + pole->mass != process->mass[beam])
    return false;
  if (soft_find(process, given, leg, advice))
    return true;
  /* A massive beam transfers no momentum only if the scattering is elastic. */
  bool is_elastic = pole->mass == 0 && __builtin_popcount(rest) == 1 &&
                    process->mass[__builtin_ctz(rest)] == process->mass[1 - beam];
  if ((process->mass[beam] > 0 && !is_elastic) || is_kept_from_beam(process, given, leg))
    return false;
  snprintf(advice, ADVICE_SIZE, "leg %d is along a beam: cut it with --pt or --eta", leg + 1);
  return true;
}

/* Wherever several legs are soft or collinear together, some diagram has that for one splitting. */
bool pole_on_edge_find(const channel_map *map, const cuts *given, bool despite_widths,
                       char advice[ADVICE_SIZE]) {
  const fpe_me_info *process = map->process;
  const uint32_t outgoing = (1U << process->legs) - (1U << process->incoming);
  for (const propagator *pole = map->diagram.poles; pole < map->diagram.poles + map->diagram.count;
       pole++) {
    uint32_t rest = outgoing & ~pole->legs;
    if (pole->mass * pole->width > 0 && !despite_widths)
      continue;
    if (pole->t_channel ? emission_find(process, given, pole, 0, pole->legs, rest, advice) ||
                              emission_find(process, given, pole, 1, rest, pole->legs, advice)
                        : splitting_find(process, given, pole, advice))
      return true;
  }
  return false;
}

const propagator *pole_crossed_find(pole_sides *seen, const channel_map *map, const momentum *p) {
  const double rounding = 1e-12 * map->energy * map->energy;
  for (int i = 0; i < map->diagram.count; i++) {
    const propagator *pole = &map->diagram.poles[i];
    if (pole->mass * pole->width > 0)
      continue;
    momentum q;
    for (int mu = 0; mu < 4; mu++) {
      q[mu] = pole->t_channel ? -p[0][mu] : 0;
      for (uint32_t legs = pole->legs; legs; legs &= legs - 1)
        q[mu] += p[__builtin_ctz(legs)][mu];
    }
    double denominator = q[0] * q[0] - momentum_length_squared(q) - pole->mass * pole->mass;
    seen->above[i] |= denominator > rounding;
    seen->below[i] |= denominator < -rounding;
    if (seen->above[i] && seen->below[i])
      return pole;
  }
  return NULL;
}
