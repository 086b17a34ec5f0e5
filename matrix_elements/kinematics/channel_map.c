#include "matrix_elements/kinematics/channel_map.h"

#include <stdlib.h>

#include "fpe/me_kinematics.h"

static double legs_mass(const fpe_me_info *process, uint32_t legs) {
  double sum = 0;
  for (int leg = 0; leg < process->legs; leg++)
    sum += legs >> leg & 1 ? process->mass[leg] : 0;
  return sum;
}

/* The smallest t-channel pole that takes some, but not all, of `legs` from the first beam's side.
 * Failing that, the largest s-channel pole among them. */
static const propagator *split_find(const topology *diagram, uint32_t legs, uint32_t emitted) {
  const propagator *exchange = NULL, *resonance = NULL;
  for (const propagator *each = diagram->poles; each < diagram->poles + diagram->count; each++) {
    uint32_t taken = each->legs & legs;
    if (!taken || taken == legs)
      continue;
    if (each->t_channel && (each->legs & ~legs) == emitted) {
      exchange = exchange && exchange->legs < each->legs ? exchange : each;
    } else if (!each->t_channel && taken == each->legs) {
      resonance = resonance && resonance->legs > each->legs ? resonance : each;
    }
  }
  return exchange ? exchange : resonance;
}

static int cluster_add(channel_map *map, const topology *diagram, uint32_t legs, uint32_t emitted) {
  int index = map->cluster_count++;
  cluster *self = &map->clusters[index];
  *self = (cluster){.legs = legs, .least_mass = legs_mass(map->process, legs)};
  if (!(legs & (legs - 1)))
    return index;
  for (const propagator *each = diagram->poles; each < diagram->poles + diagram->count; each++)
    if (!each->t_channel && each->legs == legs) {
      self->has_pole = true;
      self->pole_mass = each->mass;
      self->pole_width = each->width;
    }
  const propagator *split = split_find(diagram, legs, emitted);
  uint32_t first = split ? split->legs & legs : legs & -legs;
  self->exchanges = split && split->t_channel;
  self->exchanged_mass = split ? split->mass : 0;
  self->first = cluster_add(map, diagram, first, emitted);
  self->second = cluster_add(map, diagram, legs & ~first, emitted | first);
  return index;
}

void channel_map_build(channel_map *map, const fpe_me_info *process, const fpe_me_model *model,
                       bool t_channel_widths, size_t channel, double energy) {
  *map = (channel_map){.process = process, .energy = energy};
  uint32_t all = (1U << process->legs) - 1,
           outgoing = all >> process->incoming << process->incoming;
  topology diagram = {.count = channel ? process->legs - 3 : 0};
  for (int i = 0; i < diagram.count; i++) {
    fpe_me_propagator line = process->numbering.channels[(channel - 1) * diagram.count + i];
    uint32_t far = line.legs & 1 ? all & ~line.legs : line.legs;
    propagator *pole = &diagram.poles[i];
    pole->t_channel = (far & ~outgoing) != 0;
    pole->legs = pole->t_channel ? outgoing & ~far : far;
    fpe_me_model_get(model, "mass", abs(line.pdg), &pole->mass, NULL);
    if (!pole->t_channel || t_channel_widths)
      fpe_me_model_get(model, "decay", abs(line.pdg), &pole->width, NULL);
    pole->mass = fabs(pole->mass); /* a Majorana fermion's may be negative */
    pole->width = fabs(pole->width);
    pole->pdg = abs(line.pdg);
  }
  map->diagram = diagram;
  cluster_add(map, &diagram, outgoing, 0);
}

typedef struct drawing {
  const channel_map *map;
  const double *point; /* the coordinates not yet used */
  momentum *p;
  double weight;
} drawing;

/* Draws a cluster's mass. Its square s has the density 1 / (s - least + offset), or, where a
 * resonance is in range, the mean of that and a Breit-Wigner. */
static double mass_draw(drawing *draw, const cluster *self, double most_mass) {
  if (!self->first)
    return self->least_mass;
  double u = *draw->point++, least = self->least_mass * self->least_mass;
  double range = most_mass * most_mass - least, pole = self->pole_mass * self->pole_mass - least;
  if (range <= 0) {
    draw->weight = 0;
    return self->least_mass;
  }
  double spread = self->pole_mass * self->pole_width, scale = draw->map->scale;
  double offset = self->has_pole && pole <= 0 ? spread - pole + 0.1 * scale * scale : range;
  if (self->has_pole && spread == 0 && pole > 0) /* so that both sides of it are seen */
    offset = fmin(pole, range);
  offset = fmax(offset, 1e-10 * range);
  double logarithm = log1p(fpe_safe_div(range, offset, 0)), excess, density;

  if (self->has_pole && spread > 0 && pole > 0 && pole < range) {
    double lowest = atan2(-pole, spread), angle = atan2(range - pole, spread) - lowest;
    excess = u < 0.5 ? offset * expm1(2 * u * logarithm)
                     : fmax(pole + spread * tan(lowest + (2 * u - 1) * angle), 0);
    density = fpe_safe_div(0.5, (excess + offset) * logarithm, 0) +
              fpe_safe_div(0.5 * spread,
                           ((excess - pole) * (excess - pole) + spread * spread) * angle, 0);
  } else {
    excess = offset * expm1(u * logarithm);
    density = fpe_safe_div(1, (excess + offset) * logarithm, 0);
  }
  draw->weight *= fpe_safe_div(1, 2 * M_PI * density, 0);
  return fpe_safe_sqrt(least + excess);
}

/* Draws 1 - cos(theta) between `first` and the spacelike `beam`, both in their cluster's rest
 * frame, with the density 1 / (m^2 - t). */
static double exchange_draw(drawing *draw, const cluster *self, const momentum beam,
                            double first_energy, double length) {
  double beam_length = fpe_safe_sqrt(momentum_length_squared(beam)), scale = draw->map->scale;
  double most_t = (beam[0] - first_energy) * (beam[0] - first_energy) -
                  (beam_length - length) * (beam_length - length);
  double gap = fabs(self->exchanged_mass * self->exchanged_mass - most_t) + scale * scale;
  double offset = fmax(fpe_safe_div(gap, 2 * beam_length * length, 1), 1e-10);
  double logarithm = log1p(fpe_safe_div(2, offset, 0));
  double one_minus_cos = offset * expm1(*draw->point++ * logarithm);
  draw->weight *= (one_minus_cos + offset) * logarithm / 2;
  return one_minus_cos;
}

/* `beam` is the first beam's momentum, less what has left its side. */
static void cluster_draw(drawing *draw, const cluster *self, const momentum total, double mass,
                         const momentum beam) {
  if (!self->first) {
    memcpy(draw->p[__builtin_ctz(self->legs)], total, sizeof(momentum));
    return;
  }
  const cluster *first = &draw->map->clusters[self->first];
  const cluster *second = &draw->map->clusters[self->second];
  double first_mass = mass_draw(draw, first, mass - second->least_mass);
  double second_mass = mass_draw(draw, second, mass - first_mass);
  double length = two_body_momentum(mass, first_mass, second_mass);
  draw->weight *= fpe_safe_div(length, 4 * M_PI * mass, 0);

  momentum p1 = {fpe_safe_sqrt(first_mass * first_mass + length * length)}, axis;
  fpe_me_boost(beam, (momentum){total[0], -total[1], -total[2], -total[3]}, mass, axis);
  double one_minus_cos =
      self->exchanges ? exchange_draw(draw, self, axis, p1[0], length) : 2 * *draw->point++;
  momentum_point(p1, length, one_minus_cos, *draw->point++);
  fpe_me_rotxxx(p1, self->exchanges ? axis : total, p1);
  momentum p2 = {fpe_safe_sqrt(second_mass * second_mass + length * length), -p1[1], -p1[2],
                 -p1[3]};
  fpe_me_boost(p1, total, mass, p1);
  fpe_me_boost(p2, total, mass, p2);

  momentum rest = {beam[0] - p1[0], beam[1] - p1[1], beam[2] - p1[2], beam[3] - p1[3]};
  cluster_draw(draw, first, p1, first_mass, beam);
  cluster_draw(draw, second, p2, second_mass, rest);
}

double channel_map_draw(const channel_map *map, const double *point, momentum *p) {
  drawing draw = {map, point, p, 1};
  incoming_set(map->process, map->energy, p);
  cluster_draw(&draw, map->clusters, (momentum){map->energy}, map->energy, p[0]);
  return draw.weight;
}
