#include "matrix_elements/plan/graph.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

const kernel_traits *kernel_traits_of(kernel k) {
#define PRODUCT(KERNEL, name, a, b, out, flops)                                                    \
  [KERNEL_##KERNEL] = {a, b, out, flops, KIND_PRODUCT},
#define SUM(KERNEL, name, a, b, out, flops) [KERNEL_##KERNEL] = {a, b, out, flops, KIND_SUM},
#define STATE(KERNEL, name, a, b, out, flops) [KERNEL_##KERNEL] = {a, b, out, flops, KIND_STATE},
  static const kernel_traits traits[] = {[KERNEL_COMBINE] = {2, 2, 2, 4, KIND_LINEAR},
                                         PRODUCT_KERNELS(PRODUCT) SUM_KERNELS(SUM)
                                             STATE_KERNELS(STATE)};
  return &traits[k];
}

static value add_node(graph *g, node n) {
  LIST_ADD(g->pool, g->nodes, n);
  return (value){(node_id)g->nodes.count - 1, 1};
}

value graph_part(graph *g, value whole, unsigned offset, shape s, unsigned width, unsigned legs) {
  return add_node(
      g, (node){.shape = s, .width = width, .legs = legs, .owner = whole.node, .offset = offset});
}

void graph_start(graph *g, pool *p, int legs, int incoming) {
  *g = (graph){.pool = p, .legs = legs, .incoming = incoming, .one = zero_value};
  g->unit = graph_part(g, zero_value, SLOT_UNIT, SHAPE_SCALAR, 1, 0);
  g->inverse_unit2 = graph_part(g, zero_value, SLOT_INVERSE_UNIT2, SHAPE_SCALAR, 1, 0);
  g->gs2 = graph_part(g, zero_value, SLOT_GS2, SHAPE_SCALAR, 1, 0);
  for (int leg = 0; leg < legs; leg++) {
    value momentum = graph_part(g, zero_value, SLOT_MOMENTA + 4U * leg, SHAPE_VECTOR, 4, 0);
    map_put(p, &g->momenta, 1U << leg, momentum.node);
  }
}

unsigned graph_states(const graph *g, unsigned legs) {
  unsigned states = 1;
  for (; legs; legs &= legs - 1)
    states *= g->radix[__builtin_ctz(legs)];
  return states;
}

unsigned graph_slots(const graph *g, node_id id) {
  return graph_node(g, id)->width * graph_states(g, graph_node(g, id)->legs);
}

bool graph_is_complex(const graph *g, value v) {
  if (v.node == NO_NODE)
    return false;
  const node *n = graph_node(g, v.node);
  return n->shape == SHAPE_SPINOR || n->width == (n->shape == SHAPE_VECTOR ? 8 : 2);
}

/* ---- Terms ---- */

static const term zero_term = {.operands = {NO_NODE, NO_NODE, NO_NODE, NO_NODE}};

/* A real kernel takes a complex operand one part at a time, and then gives a complex result. */
static term make_term(const graph *g, kernel k, shape s, value a, value b) {
  if (a.node == NO_NODE || b.node == NO_NODE)
    return zero_term;
  const kernel_traits *traits = kernel_traits_of(k);
  bool in_parts = traits->kind == KIND_PRODUCT && (graph_node(g, a.node)->width > traits->a_slots ||
                                                   graph_node(g, b.node)->width > traits->b_slots);
  return (term){(uint8_t)k,
                (uint8_t)s,
                (uint8_t)(traits->out_slots << in_parts),
                {a.node, b.node, NO_NODE, NO_NODE},
                a.factor * b.factor};
}

/* The normal order of a kernel that is symmetric up to `sign`. The operand with fewer states goes
 * first, since a back end scales each of its states by the coefficient. */
static term make_ordered_term(const graph *g, kernel k, shape s, value a, value b, int sign) {
  if (a.node == NO_NODE || b.node == NO_NODE)
    return zero_term;
  const unsigned x_size = 2 * graph_slots(g, a.node) + (graph_node(g, a.node)->legs != 0);
  const unsigned y_size = 2 * graph_slots(g, b.node) + (graph_node(g, b.node)->legs != 0);
  if (x_size < y_size || (x_size == y_size && a.node < b.node))
    return make_term(g, k, s, a, b);
  return term_times(sign, make_term(g, k, s, b, a));
}

term term_scale(const graph *g, value scalar, value any) {
  if (any.node == NO_NODE)
    return zero_term;
  shape s = graph_node(g, any.node)->shape;
  const bool is_complex = graph_is_complex(g, scalar);
  if (s == SHAPE_SCALAR && is_complex != graph_is_complex(g, any))
    return make_term(g, KERNEL_SCALE_TWO, s, is_complex ? any : scalar, is_complex ? scalar : any);
  if (s == SHAPE_SCALAR)
    return make_ordered_term(g, is_complex ? KERNEL_COMPLEX_SCALE_SCALAR : KERNEL_SCALE_SCALAR, s,
                             scalar, any, 1);
  if (!is_complex || !graph_is_complex(g, any))
    return make_term(g, KERNEL_SCALE_FOUR, s, scalar, any);
  return make_term(g, s == SHAPE_SPINOR ? KERNEL_COMPLEX_SCALE_SPINOR : KERNEL_COMPLEX_SCALE_VECTOR,
                   s, scalar, any);
}

term term_dot(const graph *g, value a, value b) {
  bool a_complex = graph_is_complex(g, a), b_complex = graph_is_complex(g, b);
  if (a_complex != b_complex)
    return make_term(g, KERNEL_MIXED_DOT, SHAPE_SCALAR, a_complex ? a : b, a_complex ? b : a);
  return make_ordered_term(g, a_complex ? KERNEL_COMPLEX_DOT : KERNEL_DOT, SHAPE_SCALAR, a, b, 1);
}

term term_bracket(const graph *g, value a, value b) {
  return make_ordered_term(g, KERNEL_BRACKET, SHAPE_SCALAR, a, b, -1);
}

term term_slash(const graph *g, value vector, value spinor, bool spinor_is_right) {
  static const kernel kernels[2][2] = {{KERNEL_SLASH_LEFT, KERNEL_SLASH_RIGHT},
                                       {KERNEL_COMPLEX_SLASH_LEFT, KERNEL_COMPLEX_SLASH_RIGHT}};
  return make_term(g, kernels[graph_is_complex(g, vector)][spinor_is_right], SHAPE_SPINOR, vector,
                   spinor);
}

term term_current(const graph *g, value right, value left) {
  return make_term(g, KERNEL_CURRENT, SHAPE_VECTOR, right, left);
}

term term_triple(graph *g, value a, value b) {
  term t = make_ordered_term(g, KERNEL_TRIPLE, SHAPE_VECTOR, a, b, -1);
  for (int i = 0; i < 2 && t.operands[i] != NO_NODE; i++)
    t.operands[2 + i] = graph_momentum(g, graph_node(g, t.operands[i])->legs).node;
  return t;
}

term term_wedge(const graph *g, value a, value b) {
  return a.node == b.node ? zero_term
                          : make_ordered_term(g, KERNEL_WEDGE, SHAPE_BIVECTOR, a, b, -1);
}

term term_dual(const graph *g, value bivector, value c) {
  return make_term(g, KERNEL_DUAL, SHAPE_VECTOR, bivector, c);
}

term term_again(graph *g, value any) {
  if (any.node == NO_NODE)
    return zero_term;
  const node *n = graph_node(g, any.node);
  if (n->term_count == 1 && kernel_traits_of(n->terms->kernel)->kind == KIND_PRODUCT)
    return term_times(any.factor, *n->terms);
  return term_scale(g, graph_constant(g, 1), any);
}

static term product_remade(const graph *g, const term *t, value a, value b) {
  switch (t->kernel) {
  case KERNEL_DOT:
  case KERNEL_MIXED_DOT:
  case KERNEL_COMPLEX_DOT:
    return term_dot(g, a, b);
  case KERNEL_BRACKET:
    return term_bracket(g, a, b);
  case KERNEL_SLASH_LEFT:
  case KERNEL_COMPLEX_SLASH_LEFT:
    return term_slash(g, a, b, false);
  case KERNEL_SLASH_RIGHT:
  case KERNEL_COMPLEX_SLASH_RIGHT:
    return term_slash(g, a, b, true);
  case KERNEL_CURRENT:
    return term_current(g, a, b);
  case KERNEL_TRIPLE: {
    term made = make_ordered_term(g, KERNEL_TRIPLE, SHAPE_VECTOR, a, b, -1);
    const bool is_swapped = made.operands[0] != a.node;
    made.operands[2] = t->operands[2 + is_swapped];
    made.operands[3] = t->operands[3 - is_swapped];
    return made;
  }
  case KERNEL_WEDGE:
    return term_wedge(g, a, b);
  case KERNEL_DUAL:
    return term_dual(g, a, b);
  case KERNEL_COMBINE:
    return term_linear(g, a);
  default:
    return term_scale(g, a, b);
  }
}

term term_remade(const graph *g, const term *t, value a, value b) {
  return term_times(t->coefficient, product_remade(g, t, a, b));
}

term term_over_states(const graph *g, kernel k, value a, value b) {
  return make_term(g, k, kernel_traits_of(k)->out_slots == 1 ? SHAPE_SCALAR : SHAPE_DENSITY, a, b);
}

term term_norm(const graph *g, value scalar) {
  if (!graph_is_complex(g, scalar))
    return term_over_states(g, KERNEL_NORM, scalar, scalar);
  bool fills_rows = 2 * graph_states(g, graph_node(g, scalar.node)->legs) % ROW_GRAIN == 0;
  return term_over_states(g, fills_rows ? KERNEL_ROW_NORM : KERNEL_COMPLEX_NORM, scalar, scalar);
}

term term_linear(const graph *g, value scalar) {
  return make_term(g, KERNEL_COMBINE, SHAPE_SCALAR, scalar, (value){scalar.node, 1});
}

/* ---- Sums ---- */

/* Complex terms come first, so that the first term writes every slot of the result. */
static int compare_terms(const void *left, const void *right) {
  const term *a = left, *b = right;
  if (a->width != b->width)
    return b->width - a->width;
  if (a->kernel != b->kernel)
    return b->kernel - a->kernel;
  if (a->operands[0] != b->operands[0])
    return a->operands[0] - b->operands[0];
  return a->operands[1] - b->operands[1];
}

static size_t merge_like_terms(term *terms, size_t count) {
  const double rounding = 1e-14;
  qsort(terms, count, sizeof *terms, compare_terms);
  size_t kept = 0;
  for (size_t i = 0; i < count;) {
    term merged = terms[i];
    double size = fabs(merged.coefficient);
    for (i++; i < count && compare_terms(&merged, &terms[i]) == 0; i++)
      merged.coefficient += terms[i].coefficient;
    if (fabs(merged.coefficient) > rounding * size)
      terms[kept++] = merged;
  }
  return kept;
}

/* The same ratios, reached in another order, differ in their last bits. */
static bool has_terms(const node *n, const term *terms, size_t count) {
  if (n->term_count != count)
    return false;
  for (size_t i = 0; i < count; i++)
    if (compare_terms(&n->terms[i], &terms[i]) != 0 ||
        fabs(n->terms[i].coefficient - terms[i].coefficient) > 0x1p-50 * fabs(terms[i].coefficient))
      return false;
  return true;
}

static bool term_vanishes(const graph *g, const term *t) {
  return t->coefficient == 0 || graph_node(g, t->operands[0])->vanishes ||
         graph_node(g, t->operands[1])->vanishes;
}

/* Keeps the first term if all vanish. */
static size_t drop_vanishing_terms(const graph *g, term *terms, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++)
    if (!term_vanishes(g, &terms[i]))
      terms[kept++] = terms[i];
  return kept ? kept : 1;
}

static node_id intern(graph *g, const term *terms, size_t count, unsigned width) {
  const uint64_t multiplier = 0x100000001b3U;
  uint64_t hash = 0;
  for (const term *t = terms; t < terms + count; t++) {
    hash = (hash ^ t->kernel ^ (fpe_to_bits(t->coefficient) + (1U << 23)) >> 24) * multiplier;
    hash = (hash ^ (uint64_t)t->operands[0] << 28 ^ (uint64_t)t->operands[1]) * multiplier;
  }
  for (node_id found; (found = map_get(&g->sums, hash)) != MAP_ABSENT; hash++)
    if (graph_node(g, found)->width == width && has_terms(graph_node(g, found), terms, count))
      return found;

  node n = {.shape = terms->shape, .width = width, .term_count = count, .owner = NO_NODE};
  if (kernel_traits_of(terms->kernel)->kind != KIND_SUM)
    n.legs = graph_node(g, terms->operands[0])->legs | graph_node(g, terms->operands[1])->legs;
  n.vanishes = term_vanishes(g, terms);
  n.terms = pool_copy(g->pool, terms, count, sizeof *terms);
  node_id id = add_node(g, n).node;
  map_put(g->pool, &g->sums, hash, id);
  return id;
}

value graph_sum(graph *g, term *terms, size_t count) {
  count = count ? merge_like_terms(terms, count) : 0;
  if (count == 0)
    return zero_value;
  count = drop_vanishing_terms(g, terms, count);
  /* The first term is the unit, unless that would make the node large. */
  double factor = terms->coefficient;
  for (size_t i = 1; i < count; i++)
    if (fabs(terms[i].coefficient) * 0x1p-20 > fabs(factor))
      factor = terms[i].coefficient;
  for (size_t i = 0; i < count; i++)
    terms[i].coefficient = fpe_safe_div(terms[i].coefficient, factor, 0);
  return (value){intern(g, terms, count, terms->width), factor};
}

value graph_value(graph *g, term t) {
  return graph_sum(g, &t, 1);
}

value graph_vanishing(graph *g, value any) {
  const term zero = term_times(0, term_scale(g, g->unit, g->unit));
  return graph_value(g, term_scale(g, (value){intern(g, &zero, 1, 1), 1}, any));
}

value graph_as_complex(graph *g, value scalar) {
  const node *n = graph_node(g, scalar.node);
  return (value){intern(g, n->terms, n->term_count, 2), scalar.factor};
}

value graph_momentum(graph *g, unsigned legs) {
  node_id found = map_get(&g->momenta, legs);
  if (found == MAP_ABSENT) {
    value first = graph_momentum(g, legs & -legs), rest = graph_momentum(g, legs & (legs - 1));
    found = graph_value(g, make_term(g, KERNEL_ADD, SHAPE_VECTOR, first, rest)).node;
    map_put(g->pool, &g->momenta, legs, found);
  }
  return (value){found, 1};
}

static value add_state(graph *g, kernel k, value operand, double sign, double mass,
                       double decay_width) {
  term t = {.kernel = (uint8_t)k,
            .width = (uint8_t)kernel_traits_of(k)->out_slots,
            .operands = {operand.node, NO_NODE, NO_NODE, NO_NODE},
            .coefficient = sign};
  return add_node(g, (node){.shape = SHAPE_SCALAR,
                            .width = t.width,
                            .terms = pool_copy(g->pool, &t, 1, sizeof t),
                            .term_count = 1,
                            .mass = mass,
                            .decay_width = decay_width,
                            .owner = NO_NODE});
}

value graph_state(graph *g, kernel k, unsigned legs, double mass, double decay_width) {
  bool is_outgoing_leg = (legs & (legs - 1)) == 0 && legs >> g->incoming;
  return add_state(g, k, graph_momentum(g, legs), is_outgoing_leg ? -1 : 1, mass, decay_width);
}

static void numbers_start(graph *g) {
  if (g->one.node != NO_NODE)
    return;
  value all = add_state(g, KERNEL_NUMBERS, g->unit, 1, 0, 0);
  g->i = graph_part(g, all, 0, SHAPE_SCALAR, 2, 0);
  g->one = graph_part(g, all, 1, SHAPE_SCALAR, 1, 0);
  g->gs = graph_part(g, all, 3, SHAPE_SCALAR, 1, 0);
}

value graph_constant(graph *g, double complex number) {
  const double rounding = 1e-14, re = creal(number), im = cimag(number);
  numbers_start(g);
  if (im == 0)
    return (value){g->one.node, re};
  if (fabs(re) <= rounding * fabs(im))
    return (value){g->i.node, im};
  term parts[] = {term_times(im, term_scale(g, g->one, g->i)),
                  term_times(re, term_scale(g, g->one, g->one))};
  return graph_sum(g, parts, 2);
}

value graph_selector(graph *g, int leg, unsigned state) {
  numbers_start(g);
  value all = {graph_node(g, g->one.node)->owner, 1};
  return graph_part(g, all, 1 - state, SHAPE_SCALAR, 1, 1U << leg);
}

value graph_gs(graph *g) {
  numbers_start(g);
  return g->gs;
}
