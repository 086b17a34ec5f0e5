#include "matrix_elements/plan/monomials.h"

/* A product in the making. */
typedef struct product {
  const junction *junction;
  graph *graph;
  int scalar_count, spinor_count;
  value scalars[TERM_MAX_FACTORS + VERTEX_MAX_LEGS + 1];
  int spinors[VERTEX_MAX_LEGS]; /* legs, in the order in which they are multiplied */
  bool is_open;
  value open;
} product;

static spin spin_at(const junction *j, int leg) {
  return j->feynman->skeleton->model->particles[j->rule->vertex->particles[leg]].spin;
}

static chirality chirality_at(const lorentz_term *t, int leg) {
  return t->right_handed >> leg & 1 ? RIGHT : LEFT;
}

bool monomial_fits(const junction *j, const lorentz_term *t) {
  for (int leg = 0; leg < j->rule->vertex->legs; leg++)
    if (leg != j->rule->leg && j->inputs[leg].chirality != chirality_at(t, leg))
      return false;
  return true;
}

static value times(double factor, value v) {
  return (value){v.node, factor * v.factor};
}

static value vector_at(const product *p, int index) {
  const junction *j = p->junction;
  int leg = index - VERTEX_MAX_LEGS;
  if (leg < 0)
    return j->inputs[index].value;
  return leg == j->rule->leg ? times(-1, graph_momentum(p->graph, j->result->legs))
                             : graph_momentum(p->graph, j->inputs[leg].branch->legs);
}

/* Where a factor has the open vector, or its count. */
static int open_place(const product *p, const lorentz_factor *x) {
  int place = 0;
  while (place < x->count && x->vectors[place] != p->junction->rule->leg)
    place++;
  return place;
}

static void put_scalar(product *p, term t) {
  p->scalars[p->scalar_count++] = graph_value(p->graph, t);
}

static void put_open(product *p, value v) {
  p->is_open = true;
  p->open = v;
}

/* Sorts values by their states, so that those with few are combined first. Returns the sign. */
static int sort_by_states(const graph *g, value *values, int count) {
  int sign = 1;
  for (int i = 1; i < count; i++)
    for (int k = i; k > 0; k--, sign = -sign) {
      value a = values[k - 1], b = values[k];
      unsigned x = graph_states(g, graph_node(g, a.node)->legs);
      unsigned y = graph_states(g, graph_node(g, b.node)->legs);
      if (x < y || (x == y && a.node <= b.node))
        break;
      values[k - 1] = b;
      values[k] = a;
    }
  return sign;
}

/* ---- Factors ---- */

/* The same, for a dot with the vector `other`. A leg's polarisation is transverse, so its own
 * momentum is left out of a sum, and more of the dots are then the same. */
static value vector_against(const product *p, int index, int other) {
  const junction *j = p->junction;
  const int leg = index - VERTEX_MAX_LEGS;
  if (leg < 0 || other >= VERTEX_MAX_LEGS)
    return vector_at(p, index);
  const unsigned own = j->inputs[other].branch->legs;
  if (leg != j->rule->leg || own & (own - 1))
    return vector_at(p, index);
  return times(-1, graph_momentum(p->graph, j->result->legs & ~own));
}

static void add_dot(product *p, const lorentz_factor *x) {
  int place = open_place(p, x);
  if (place < 2)
    put_open(p, vector_at(p, x->vectors[1 - place]));
  else
    put_scalar(p, term_dot(p->graph, vector_against(p, x->vectors[0], x->vectors[1]),
                           vector_against(p, x->vectors[1], x->vectors[0])));
}

/* It is a whole vertex, so one of its vectors is open. */
static void add_triple(product *p, const lorentz_factor *x) {
  graph *g = p->graph;
  int place = open_place(p, x);
  value a = vector_at(p, x->vectors[(place + 1) % 3]),
        b = vector_at(p, x->vectors[(place + 2) % 3]);
  put_open(p, graph_value(g, term_triple(g, a, b)));
}

static void add_epsilon(product *p, const lorentz_factor *x) {
  graph *g = p->graph;
  int place = open_place(p, x), count = 0;
  value v[4] = {zero_value, zero_value, zero_value, zero_value};
  for (int i = 0; i < 4; i++)
    if (i != place)
      v[count++] = vector_at(p, x->vectors[i]);
  int sign = sort_by_states(g, v, count) * (place < 4 && place % 2 == 0 ? -1 : 1);
  value plane = graph_value(g, term_wedge(g, v[0], v[1]));
  value dual = graph_value(g, term_times(sign, term_dual(g, plane, v[2])));
  if (place < 4)
    put_open(p, dual);
  else
    put_scalar(p, term_dot(g, dual, v[3]));
}

/* A leg's spinor, with `count` of a chain's vectors slashed into it from its own end. */
static field dressed(const product *p, const lorentz_factor *x, bool is_row, int count) {
  field f = p->junction->inputs[is_row ? x->row : x->column];
  for (int i = 0; i < count; i++) {
    value v = vector_at(p, x->vectors[is_row ? i : x->count - 1 - i]);
    term t = term_slash(p->graph, v, f.value, f.chirality == RIGHT);
    f.value = graph_value(p->graph, term_times(is_row ? -1 : 1, t));
    f.chirality = f.chirality == LEFT ? RIGHT : LEFT;
  }
  return f;
}

static void add_chain(product *p, const lorentz_factor *x) {
  graph *g = p->graph;
  int leg = p->junction->rule->leg, place = open_place(p, x);
  if (x->row != leg)
    p->spinors[p->spinor_count++] = x->row;
  if (x->column != leg)
    p->spinors[p->spinor_count++] = x->column;
  if (x->row == leg || x->column == leg) {
    put_open(p, dressed(p, x, x->column == leg, x->count).value);
  } else if (place < x->count) {
    field row = dressed(p, x, true, place), column = dressed(p, x, false, x->count - 1 - place);
    field right = row.chirality == RIGHT ? row : column,
          left = row.chirality == RIGHT ? column : row;
    put_open(p, graph_value(g, term_times(-1, term_current(g, right.value, left.value))));
  } else {
    field row = dressed(p, x, true, x->count / 2);
    field column = dressed(p, x, false, x->count - x->count / 2);
    put_scalar(
        p, term_times(row.chirality == LEFT ? 1 : -1, term_bracket(g, row.value, column.value)));
  }
}

/* ---- The product ---- */

/* The sign of bringing the inputs' fermion legs into order. A chain or a boson has an even number,
 * so its place among the others does not matter. */
static int order_sign(product *p) {
  const junction *j = p->junction;
  for (int leg = 0; leg < j->rule->vertex->legs; leg++)
    if (leg != j->rule->leg && spin_at(j, leg) != SPIN_FERMION)
      p->spinors[p->spinor_count++] = leg;
  int sign = 1;
  for (int i = 1; i < p->spinor_count; i++)
    for (int k = 0; k < i; k++)
      sign *= feynman_sign(j->feynman, j->inputs[p->spinors[k]].branch,
                           j->inputs[p->spinors[i]].branch);
  return sign;
}

static void multiply(graph *g, value *sofar, value factor) {
  *sofar = sofar->node == NO_NODE ? factor : graph_value(g, term_scale(g, *sofar, factor));
}

/* Powers of the unit and of g_s, or no node if there are none. */
static value event_factors(graph *g, int dimension, int gs_power) {
  value result = zero_value;
  for (; dimension < 0; dimension += 2)
    multiply(g, &result, g->inverse_unit2);
  for (; dimension > 0; dimension--)
    multiply(g, &result, g->unit);
  for (; gs_power > 0; gs_power -= 2)
    multiply(g, &result, gs_power == 1 ? graph_gs(g) : g->gs2);
  return result;
}

monomial monomial_build(const junction *j, const lorentz_term *t, int gs_power) {
  static void (*const adders[])(product *,
                                const lorentz_factor *) = {[FACTOR_DOT] = add_dot,
                                                           [FACTOR_EPSILON] = add_epsilon,
                                                           [FACTOR_CHAIN] = add_chain,
                                                           [FACTOR_TRIPLE] = add_triple};
  graph *g = j->feynman->graph;
  product p = {.junction = j, .graph = g, .open = {NO_NODE, 1}};
  for (int i = 0; i < t->count; i++)
    adders[t->factors[i].kind](&p, &t->factors[i]);
  for (int leg = 0; leg < j->rule->vertex->legs; leg++)
    if (leg != j->rule->leg && spin_at(j, leg) == SPIN_SCALAR)
      p.scalars[p.scalar_count++] = j->inputs[leg].value;

  bool is_zero = p.is_open && p.open.node == NO_NODE;
  for (int i = 0; i < p.scalar_count; i++)
    is_zero |= p.scalars[i].node == NO_NODE;
  if (is_zero)
    return (monomial){.is_zero = true};
  sort_by_states(g, p.scalars, p.scalar_count);
  value scalar = event_factors(g, t->dimension, gs_power);
  for (int i = 0; i < p.scalar_count; i++)
    multiply(g, &scalar, p.scalars[i]);
  double factor = order_sign(&p) * p.open.factor * (scalar.node == NO_NODE ? 1 : scalar.factor);
  return (monomial){factor, scalar.node, p.open.node, chirality_at(t, j->rule->leg), false};
}
