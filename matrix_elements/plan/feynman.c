#include "matrix_elements/plan/feynman.h"

#include <math.h>

static const particle *particle_of(const feynman *f, const branch *b) {
  return &f->skeleton->model->particles[b->particle];
}

void feynman_external(feynman *f, int leg, value out[2]) {
  graph *g = f->graph;
  const particle *p = skeleton_leg(f->skeleton, leg);
  unsigned legs = 1U << leg;
  double mass = p->mass / f->mass_unit;
  bool massive = mass > 0;
  out[RIGHT] = zero_value;
  g->radix[leg] = (unsigned)particle_states(p);
  switch (p->spin) {
  case SPIN_SCALAR:
    out[LEFT] =
        graph_part(g, graph_state(g, KERNEL_SCALAR_STATE, legs, 0, 0), 0, SHAPE_SCALAR, 1, legs);
    break;
  case SPIN_VECTOR: {
    kernel k = massive ? KERNEL_MASSIVE_POLARISATIONS : KERNEL_MASSLESS_POLARISATIONS;
    out[LEFT] = graph_part(g, graph_state(g, k, legs, mass, 0), 0, SHAPE_VECTOR, 4, legs);
    break;
  }
  case SPIN_FERMION: {
    value both =
        graph_state(g, massive ? KERNEL_MASSIVE_SPINORS : KERNEL_MASSLESS_SPINORS, legs, mass, 0);
    g->radix[leg] = massive ? 2 : 1;
    out[LEFT] = graph_part(g, both, 0, SHAPE_SPINOR, 4, legs);
    out[RIGHT] = graph_part(g, both, 4 * g->radix[leg], SHAPE_SPINOR, 4, legs);
    out[RIGHT].factor = p->has_negative_mass ? -1 : 1;
    break;
  }
  }
}

int feynman_sign(const feynman *f, const branch *first, const branch *second) {
  unsigned fermions = f->skeleton->fermions;
  int swaps = 0;
  for (unsigned legs = second->legs & fermions; legs; legs &= legs - 1)
    swaps += __builtin_popcount((first->legs & fermions) >> __builtin_ctz(legs));
  return swaps % 2 ? -1 : 1;
}

static bool is_antifermion(const feynman *f, field x) {
  return particle_of(f, x.branch)->pdg < 0;
}

/* The row spinor times the column spinor: <left left> - <right right>. */
static term spinor_product(const feynman *f, field row, field column) {
  int sign = feynman_sign(f, row.branch, column.branch) * (row.chirality == LEFT ? 1 : -1);
  return term_times(sign, term_bracket(f->graph, row.value, column.value));
}

static double width_of(const feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  const fpe_me_model *model = f->skeleton->model;
  bool is_t_channel = f->skeleton->incoming == 2 && __builtin_parity(b->legs & 3);
  bool has_width =
      p->width > 0 && (!is_t_channel || model->has_t_channel_widths || model->has_complex_masses);
  double least = model->has_complex_masses ? 0 : p->mass * model->least_width;
  return has_width ? fmax(p->width, least) : 0;
}

bool feynman_is_pole(const feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  return !b->is_source &&
         (p->mass * width_of(f, b) > 0 || (p->spin == SPIN_VECTOR && p->colour == SINGLET));
}

static value denominator(feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  int species = p->mass > 0 ? 1 + (p->pdg < 0 ? p->antiparticle : b->particle) : 0;
  uint64_t key = (uint64_t)species << FPE_ME_MAX_LEGS | b->legs;
  node_id found = map_get(&f->denominators, key);
  if (found == MAP_ABSENT) {
    double width = width_of(f, b);
    kernel k = p->mass * width > 0 ? KERNEL_COMPLEX_DENOMINATOR : KERNEL_REAL_DENOMINATOR;
    found = graph_state(f->graph, k, b->legs, p->mass / f->mass_unit, width / f->mass_unit).node;
    map_put(f->graph->pool, &f->denominators, key, found);
  }
  f->graph->nodes.items[found].is_pole |= feynman_is_pole(f, b);
  return (value){found, 1};
}

/* With the sign of the branch's propagator. */
static value signed_denominator(feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  value d = denominator(f, b);
  d.factor = p->spin == SPIN_VECTOR ? 1 : -1;
  return d;
}

void feynman_propagate_fermion(feynman *f, const branch *b, value mass, value parts[2]) {
  graph *g = f->graph;
  value d = signed_denominator(f, b);
  value d_momentum = graph_value(g, term_scale(g, d, graph_momentum(g, b->legs)));
  value d_mass = graph_value(g, term_scale(g, mass, d));
  term left[2] = {term_slash(g, d_momentum, parts[RIGHT], true),
                  term_scale(g, d_mass, parts[LEFT])};
  term right[2] = {term_slash(g, d_momentum, parts[LEFT], false),
                   term_scale(g, d_mass, parts[RIGHT])};
  parts[LEFT] = graph_sum(g, left, 2);
  parts[RIGHT] = graph_sum(g, right, 2);
}

/* A mass is complex only in the complex-mass scheme. */
static value times_number(graph *g, double complex number, value scalar) {
  if (cimag(number) == 0)
    return (value){scalar.node, creal(number) * scalar.factor};
  return graph_value(g, term_scale(g, graph_constant(g, number), scalar));
}

/* Whether a vector is made straight from two massless legs, so that its momentum times it is 0. */
static bool is_conserved(const graph *g, const branch *b, value source) {
  if (source.node == NO_NODE || __builtin_popcount(b->legs) != 2 || graph_states(g, b->legs) != 1)
    return false;
  const node *n = graph_node(g, source.node);
  for (const term *t = n->terms; t != n->terms + n->term_count; t++)
    for (int i = 0; i < 2; i++) {
      const node *x = graph_node(g, t->operands[i]);
      if (t->kernel != KERNEL_CURRENT || x->terms ||
          graph_node(g, x->owner)->terms->kernel != KERNEL_MASSLESS_SPINORS)
        return false;
    }
  return true;
}

void feynman_propagate(feynman *f, const branch *b, value parts[2]) {
  graph *g = f->graph;
  const particle *p = particle_of(f, b);
  double complex mass = p->inner_mass / f->mass_unit;
  if (p->spin == SPIN_FERMION) {
    feynman_propagate_fermion(f, b, times_number(g, mass, g->unit), parts);
    return;
  }
  value d = signed_denominator(f, b), momentum = graph_momentum(g, b->legs);
  value d_momentum = graph_value(g, term_scale(g, d, momentum));
  term terms[2] = {term_scale(g, d, parts[LEFT])};
  size_t count = 1;
  if (particle_states(p) == 3 && !is_conserved(g, b, parts[LEFT])) {
    value over_mass2 = times_number(g, -1 / (mass * mass), g->inverse_unit2);
    value scaled = graph_value(g, term_scale(g, over_mass2, momentum));
    terms[count++] = term_scale(g, graph_value(g, term_dot(g, scaled, parts[LEFT])), d_momentum);
  }
  parts[LEFT] = graph_sum(g, terms, count);
}

term feynman_contract(const feynman *f, field current, field source) {
  spin s = particle_of(f, current.branch)->spin;
  if (s == SPIN_FERMION)
    return is_antifermion(f, current) ? spinor_product(f, current, source)
                                      : spinor_product(f, source, current);
  return term_times(feynman_sign(f, current.branch, source.branch),
                    s == SPIN_VECTOR ? term_dot(f->graph, current.value, source.value)
                                     : term_scale(f->graph, current.value, source.value));
}
