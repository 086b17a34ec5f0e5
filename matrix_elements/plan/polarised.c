#include "matrix_elements/plan/polarised.h"

#include <complex.h>
#include <math.h>

/* ---- External legs ---- */

/* One of a node's states, as a node that depends on no leg. */
static value state_of(graph *g, value all, unsigned state) {
  const node n = *graph_node(g, all.node);
  value one = graph_part(g, (value){n.owner, 1}, n.offset + state * n.width, n.shape, n.width, 0);
  return (value){one.node, all.factor};
}

static value helicity_state(graph *g, value all, unsigned count, int as_incoming) {
  value first = state_of(g, all, 0), last = state_of(g, all, count - 1);
  if (graph_node(g, all.node)->shape == SHAPE_SPINOR)
    return as_incoming < 0 ? first : last;
  if (as_incoming == 0)
    return state_of(g, all, 1);
  term parts[] = {term_scale(g, graph_constant(g, M_SQRT1_2), first),
                  term_scale(g, graph_constant(g, as_incoming * M_SQRT1_2 * I), last)};
  return graph_sum(g, parts, 2);
}

void polarised_external(feynman *f, int leg, value states[2]) {
  graph *g = f->graph;
  const polarisation wanted = f->skeleton->reaction->polarisations[leg];
  const int sign = leg < g->incoming ? 1 : -1;
  const unsigned count = g->radix[leg];
  if (count == 1) { /* a massless fermion */
    states[sign * wanted.helicities[0] < 0 ? RIGHT : LEFT] = zero_value;
    return;
  }
  g->radix[leg] = (unsigned)wanted.count;
  for (chirality c = LEFT; c <= RIGHT && states[c].node != NO_NODE; c++) {
    term terms[2];
    for (int i = 0; i < wanted.count; i++)
      terms[i] = term_scale(g, graph_selector(g, leg, (unsigned)i),
                            helicity_state(g, states[c], count, sign * wanted.helicities[i]));
    states[c] = graph_sum(g, terms, (size_t)wanted.count);
  }
}

/* ---- Propagators ---- */

/* The parts of KERNEL_AXIS. */
typedef struct axis {
  value time, direction, mass;
} axis;

static axis axis_of(graph *g, unsigned legs) {
  value all = graph_state(g, KERNEL_AXIS, legs, 0, 0);
  axis a = {graph_part(g, all, 0, SHAPE_VECTOR, 4, 0), graph_part(g, all, 4, SHAPE_VECTOR, 4, 0),
            graph_part(g, all, 8, SHAPE_SCALAR, 1, 0)};
  a.mass.factor = AXIS_MASS_FACTOR;
  return a;
}

/* (a.x) b */
static term project(graph *g, value x, value a, value b) {
  return term_scale(g, graph_value(g, term_dot(g, a, x)), b);
}

/* Three projectors add up to 1 and commute with the propagator: the transverse 1 - t t + n n, the
 * auxiliary P P / P^2, and the longitudinal rest. */
static value project_vector(graph *g, unsigned legs, polarisation wanted, value x) {
  const bool is_longitudinal = polarisation_has(wanted, 0);
  const double sign = is_longitudinal ? -1 : 1;
  term terms[3];
  size_t count = 0;
  if (!polarisation_has(wanted, AUXILIARY)) {
    axis a = axis_of(g, legs);
    terms[count++] = term_times(-sign, project(g, x, a.time, a.time));
    terms[count++] = term_times(sign, project(g, x, a.direction, a.direction));
  }
  if (polarisation_has(wanted, 1)) {
    terms[count++] = term_scale(g, graph_constant(g, 1), x);
  } else {
    value p = graph_momentum(g, legs), d = graph_state(g, KERNEL_REAL_DENOMINATOR, legs, 0, 0);
    terms[count++] = term_times(sign, project(g, x, p, graph_value(g, term_scale(g, d, p))));
  }
  return graph_sum(g, terms, count);
}

/* (1 + h sigma.n) / 2 on a Weyl spinor, where h is the helicity of the fermion that decays. */
static value project_spinor(graph *g, axis a, int helicity, chirality c, value x) {
  value turned = graph_value(g, term_slash(g, a.direction, x, c == RIGHT));
  term terms[] = {
      term_scale(g, graph_constant(g, 0.5), x),
      term_times(0.5 * helicity * (c == RIGHT ? 1 : -1), term_slash(g, a.time, turned, c == LEFT))};
  return graph_sum(g, terms, 2);
}

/* The numerator is a spinor times its conjugate, with sqrt(P^2) for their mass. */
static void propagate_fermion(feynman *f, const branch *b, int helicity, value parts[2]) {
  graph *g = f->graph;
  axis a = axis_of(g, b->legs);
  if (f->skeleton->model->particles[b->particle].has_negative_mass)
    a.mass.factor = -a.mass.factor;
  for (chirality c = LEFT; c <= RIGHT; c++)
    parts[c] = project_spinor(g, a, helicity, c, parts[c]);
  feynman_propagate_fermion(f, b, a.mass, parts);
}

void polarised_propagate(feynman *f, const branch *b, polarisation wanted, value parts[2]) {
  if (f->skeleton->model->particles[b->particle].spin == SPIN_FERMION) {
    /* Seen from the side of the first leg, the momentum and the spin are both reversed. */
    propagate_fermion(f, b, b->legs & 1 ? -wanted.helicities[0] : wanted.helicities[0], parts);
    return;
  }
  feynman_propagate(f, b, parts);
  parts[LEFT] = project_vector(f->graph, b->legs, wanted, parts[LEFT]);
}
