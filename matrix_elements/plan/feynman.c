#include "matrix_elements/plan/feynman.h"

#include <math.h>
#include <string.h>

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

static double coupling_of(const vertex *v, chirality c) {
  return c == LEFT ? v->left : v->right;
}

/* A fermion and an antifermion make a boson. */
static int fuse_fermions(const feynman *f, const rule *r, field column, field row, term *out) {
  bool makes_vector = f->skeleton->model->particles[r->result].spin == SPIN_VECTOR;
  double coupling = coupling_of(r->vertex, column.chirality);
  if ((row.chirality != column.chirality) != makes_vector)
    return 0;
  if (!makes_vector) {
    *out = term_times(coupling, spinor_product(f, row, column));
    return 1;
  }
  field right = row.chirality == RIGHT ? row : column, left = row.chirality == RIGHT ? column : row;
  *out = term_times(-coupling * feynman_sign(f, row.branch, column.branch),
                    term_current(f->graph, right.value, left.value));
  return 1;
}

/* A fermion or antifermion absorbs a boson. */
static term absorb_boson(const feynman *f, const vertex *v, field fermion, field boson,
                         chirality *out_chirality) {
  int sign = feynman_sign(f, fermion.branch, boson.branch);
  if (particle_of(f, boson.branch)->spin == SPIN_SCALAR) {
    *out_chirality = fermion.chirality;
    return term_times(sign * coupling_of(v, fermion.chirality),
                      term_scale(f->graph, boson.value, fermion.value));
  }
  *out_chirality = fermion.chirality == LEFT ? RIGHT : LEFT;
  double coupling = is_antifermion(f, fermion) ? -coupling_of(v, *out_chirality)
                                               : coupling_of(v, fermion.chirality);
  return term_times(sign * coupling,
                    term_slash(f->graph, boson.value, fermion.value, fermion.chirality == RIGHT));
}

/* (a.b) c */
static term dot_times(graph *g, value a, value b, value c) {
  return term_scale(g, graph_value(g, term_dot(g, a, b)), c);
}

/* The product of the scalars, of the mass unit if the coupling has a dimension, and the vectors. */
static term contact(const feynman *f, const rule *r, const field *inputs) {
  graph *g = f->graph;
  value factors[4], vectors[2];
  int factor_count = 0, vector_count = 0;
  if (r->vertex->dimension)
    factors[factor_count++] = (value){g->unit.node, 1 / f->mass_unit};
  for (int i = 0; i < r->vertex->legs - 1; i++)
    if (particle_of(f, inputs[i].branch)->spin == SPIN_VECTOR)
      vectors[vector_count++] = inputs[i].value;
    else
      factors[factor_count++] = inputs[i].value;
  if (vector_count)
    factors[factor_count++] =
        vector_count == 1 ? vectors[0] : graph_value(g, term_dot(g, vectors[0], vectors[1]));

  term product = {0};
  for (int i = 1; i < factor_count; i++)
    product = term_scale(g, i == 1 ? factors[0] : graph_value(g, product), factors[i]);
  return product;
}

static int fermion_vertex(const feynman *f, const rule *r, const field *inputs,
                          chirality *out_chirality, term *out) {
  bool first_is_fermion = particle_of(f, inputs[0].branch)->spin == SPIN_FERMION;
  if (first_is_fermion && particle_of(f, inputs[1].branch)->spin == SPIN_FERMION)
    return fuse_fermions(f, r, inputs[0], inputs[1], out);
  *out = absorb_boson(f, r->vertex, inputs[!first_is_fermion], inputs[first_is_fermion],
                      out_chirality);
  return 1;
}

static int vertex_terms(feynman *f, const rule *r, const field *inputs, chirality *out_chirality,
                        term out[MAX_VERTEX_TERMS]) {
  graph *g = f->graph;
  *out_chirality = LEFT;
  int count = 1;
  switch (r->vertex->lorentz) {
  case LORENTZ_FERMION:
    return fermion_vertex(f, r, inputs, out_chirality, out);
  case LORENTZ_TRIPLE:
    out[0] = term_triple(g, inputs[0].value, inputs[1].value);
    break;
  case LORENTZ_QUARTIC:
    out[0] = term_times(2, dot_times(g, inputs[0].value, inputs[2].value, inputs[1].value));
    out[1] = term_times(-1, dot_times(g, inputs[1].value, inputs[2].value, inputs[0].value));
    out[2] = term_times(-1, dot_times(g, inputs[0].value, inputs[1].value, inputs[2].value));
    count = 3;
    break;
  default:
    out[0] = contact(f, r, inputs);
    break;
  }

  /* Even bosons' fermion legs must be brought into order. */
  double factor = r->vertex->left * r->multiplicity;
  for (int i = 1; i < r->vertex->legs - 1; i++)
    for (int j = 0; j < i; j++)
      factor *= feynman_sign(f, inputs[j].branch, inputs[i].branch);
  for (int i = 0; i < count; i++)
    out[i].coefficient *= factor;
  return count;
}

int feynman_vertex(feynman *f, const rule *r, const field *inputs, chirality *out_chirality,
                   term out[MAX_VERTEX_TERMS]) {
  if (r->vertex->left != 0 || r->vertex->right != 0)
    return vertex_terms(f, r, inputs, out_chirality, out);
  /* The graph would drop terms with a coupling of zero, and their channels and flows with them. */
  vertex unit_vertex = *r->vertex;
  unit_vertex.left = unit_vertex.right = 1;
  rule unit_rule = *r;
  unit_rule.vertex = &unit_vertex;
  field vanishing[3];
  memcpy(vanishing, inputs, (size_t)(r->vertex->legs - 1) * sizeof *inputs);
  vanishing[0].value = graph_vanishing(f->graph, vanishing[0].value);
  return vertex_terms(f, &unit_rule, vanishing, out_chirality, out);
}

static value denominator(feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  int species = p->mass > 0 ? 1 + (p->pdg < 0 ? p->antiparticle : b->particle) : 0;
  uint64_t key = (uint64_t)species << FPE_ME_MAX_LEGS | b->legs;
  node_id found = map_get(&f->denominators, key);
  if (found == MAP_ABSENT) {
    bool is_t_channel = f->skeleton->incoming == 2 && __builtin_parity(b->legs & 3);
    const fpe_me_model *model = f->skeleton->model;
    bool has_width = p->width > 0 && (!is_t_channel || model->has_t_channel_widths);
    double width = has_width ? fmax(p->width, p->mass * model->least_width) : 0;
    kernel k = p->mass * width > 0 ? KERNEL_COMPLEX_DENOMINATOR : KERNEL_REAL_DENOMINATOR;
    found = graph_state(f->graph, k, b->legs, p->mass / f->mass_unit, width / f->mass_unit).node;
    map_put(f->graph->pool, &f->denominators, key, found);
  }
  return (value){found, 1};
}

/* With the sign and the colour factor of the branch's propagator. */
static value signed_denominator(feynman *f, const branch *b) {
  const particle *p = particle_of(f, b);
  value d = denominator(f, b);
  d.factor = p->spin == SPIN_VECTOR ? 1 : -1;
  if (p->is_gluon_trace)
    d.factor /= -f->colours;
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

void feynman_propagate(feynman *f, const branch *b, value parts[2]) {
  graph *g = f->graph;
  const particle *p = particle_of(f, b);
  double mass = p->mass / f->mass_unit;
  if (p->spin == SPIN_FERMION) {
    feynman_propagate_fermion(f, b, (value){g->unit.node, p->has_negative_mass ? -mass : mass},
                              parts);
    return;
  }
  value d = signed_denominator(f, b), momentum = graph_momentum(g, b->legs);
  value d_momentum = graph_value(g, term_scale(g, d, momentum));
  term terms[2] = {term_scale(g, d, parts[LEFT])};
  size_t count = 1;
  if (particle_states(p) == 3) {
    value over_mass2 = {g->inverse_unit2.node, -1 / (mass * mass)};
    terms[count++] =
        dot_times(g, graph_value(g, term_scale(g, over_mass2, momentum)), parts[LEFT], d_momentum);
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
