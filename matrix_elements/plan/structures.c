#include "matrix_elements/plan/structures.h"

#include "matrix_elements/plan/monomials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double rounding = 1e-14;

/* One of the vertex's terms, in one flow. */
typedef struct coloured {
  double complex weight;
  flow flow;
  int term;
} coloured;
typedef LIST(coloured) coloured_list;

/* weight * scalar * open, for one flow. */
typedef struct piece {
  double complex weight;
  monomial monomial;
} piece;
typedef LIST(piece) piece_list;

static double size_of(double complex z) {
  return fabs(creal(z)) + fabs(cimag(z));
}

/* Sorts items that each start with a weight, and sums the weights of those that are alike. Returns
 * how many are left, without the sums that cancel or are too small to multiply. */
static size_t merge(void *items, size_t count, size_t size,
                    int (*compare)(const void *, const void *)) {
  qsort(items, count, size, compare);
  char *at = items, *end = at + count * size, *kept = at;
  while (at < end) {
    double complex *sum = memmove(kept, at, size);
    double first = size_of(*sum);
    for (at += size; at < end && compare(kept, at) == 0; at += size)
      *sum += *(double complex *)at;
    kept += size_of(*sum) > rounding * first && size_of(*sum) > 1e-100 ? size : 0;
  }
  return (size_t)(kept - (char *)items) / size;
}

/* ---- Colour ---- */

flow structures_fuse_flows(const rule *r, const colour_term *t, const flow *flows, int *loops) {
  flow by_leg[VERTEX_MAX_LEGS] = {0};
  for (int i = 0; i < r->vertex->legs - 1; i++)
    by_leg[rule_leg(r, i)] = flows[i];
  return flow_fuse(r->vertex->legs, t->next, r->leg, by_leg, loops);
}

static int compare_coloured(const void *left, const void *right) {
  const coloured *a = left, *b = right;
  return a->flow != b->flow ? (a->flow > b->flow) - (a->flow < b->flow) : a->term - b->term;
}

/* An SU(N) octet propagates as a U(N) one, minus 1 / N of a singlet that is its trace. So a flow
 * without ends stands for that trace, in a source too, and a cut joins only flows of the same kind.
 * The two traces of f cancel here. */
static coloured_list list_flows(const feynman *f, const branch *b, const rule *r,
                                const flow *flows) {
  bool is_octet = f->skeleton->model->particles[b->particle].colour == OCTET;
  double trace_weight = b->is_source ? 1 : -1.0 / f->colours;
  pool *p = f->graph->pool;
  coloured_list list = {0};
  for (int i = 0; i < r->vertex->term_count; i++) {
    const colour_structure *s = r->vertex->terms[i].colour;
    if (!flows && s->count) { /* its phase keeps real what is real with colour */
      bool is_imaginary = cimag(s->terms->coefficient) != 0;
      double complex phase = !is_imaginary + is_imaginary * I; /* gcc 8 crashes on `? I : 1` */
      LIST_ADD(p, list, (coloured){phase, 0, i});
    }
    for (const colour_term *t = s->terms; flows && t < s->terms + s->count; t++) {
      int loops;
      flow made = structures_fuse_flows(r, t, flows, &loops);
      double complex weight = t->coefficient * pow(f->colours, t->power + loops);
      if ((is_octet && !flow_has_ends(made)) || flow_has_lone_gluon(made))
        continue;
      LIST_ADD(p, list, (coloured){weight, made, i});
      if (is_octet && !flow_has_lone_gluon(flow_close(made)))
        LIST_ADD(p, list, (coloured){trace_weight * weight, flow_close(made), i});
    }
  }
  if (list.count)
    list.count = merge(list.items, list.count, sizeof *list.items, compare_coloured);
  return list;
}

void structures_list_flows(const feynman *f, const branch *b, const rule *r, const flow *flows,
                           flow_list *out) {
  coloured_list list = list_flows(f, b, r, flows);
  for (size_t i = 0; i < list.count; i++)
    LIST_ADD(f->graph->pool, *out, list.items[i].flow);
  pool_return(f->graph->pool, list.items);
}

/* ---- Lorentz ---- */

/* A coupling in the plan's units. The limit keeps a product of all a diagram's within range. */
static double complex scaled_coupling(const feynman *f, const vertex_term *t, double complex number,
                                      int dimension) {
  const int most_exponent = 50;
  int shift = -dimension * ilogb(f->mass_unit);
  if (fabs(creal(number)) > 1e100 || fabs(cimag(number)) > 1e100 ||
      ilogb(size_of(number)) + shift > most_exponent)
    pool_fail(f->graph->pool, FPE_ME_BAD_ARGUMENT,
              "the coupling %s is too large: the limit is 2^%d, in units of %g GeV",
              t->coupling_name, most_exponent, f->mass_unit);
  return ldexp(creal(number), shift) + I * ldexp(cimag(number), shift);
}

static void add_pieces(const junction *j, const vertex_term *t, double complex weight,
                       bool vanishes, piece_list *out) {
  const series one = {1, j->rule->vertex->qcd, 1, false, {1}}, *c = vanishes ? &one : t->coupling;
  for (const lorentz_term *x = t->lorentz->terms; x < t->lorentz->terms + t->lorentz->count; x++)
    for (int k = 0; k < c->count && monomial_fits(j, x); k++) {
      if (c->terms[k] == 0)
        continue;
      monomial m = monomial_build(j, x, c->least + k - j->rule->vertex->qcd);
      double complex coupling =
          vanishes ? I : scaled_coupling(j->feynman, t, c->terms[k], x->dimension);
      if (!m.is_zero)
        LIST_ADD(j->feynman->graph->pool, *out,
                 (piece){-I * coupling * weight * x->coefficient * m.factor, m});
    }
}

static int compare_open_parts(const monomial *a, const monomial *b) {
  return a->chirality != b->chirality ? (int)a->chirality - (int)b->chirality : a->open - b->open;
}

static int compare_pieces(const void *left, const void *right) {
  const monomial *a = &((const piece *)left)->monomial, *b = &((const piece *)right)->monomial;
  int order = compare_open_parts(a, b);
  return order ? order : a->scalar - b->scalar;
}

/* 1 for a real number, whatever its sign. */
static double complex phase_of(double complex z) {
  return fabs(cimag(z)) <= rounding * fabs(creal(z)) ? 1 : z / cabs(z);
}

/* A piece's scalar times a weight. It has no node if it is only a real number. */
static value weighted(graph *g, node_id scalar, double complex weight) {
  if (phase_of(weight) == 1)
    return (value){scalar, creal(weight)};
  value number = graph_constant(g, weight);
  return scalar == NO_NODE ? number : graph_value(g, term_scale(g, number, (value){scalar, 1}));
}

/* The sum of the weighted scalars of pieces. A phase that they share is applied once. */
static value sum_scalars(graph *g, const piece *pieces, size_t count) {
  if (count == 1)
    return weighted(g, pieces->monomial.scalar, pieces->weight);
  double complex phase = phase_of(pieces->weight);
  term *terms = pool_take(g->pool, count, sizeof *terms);
  for (size_t i = 0; i < count; i++) {
    value x = weighted(g, pieces[i].monomial.scalar, pieces[i].weight * conj(phase));
    terms[i] = term_again(g, x.node == NO_NODE ? graph_constant(g, x.factor) : x);
  }
  value sum = graph_sum(g, terms, count);
  pool_return(g->pool, terms);
  return sum.node == NO_NODE ? sum : weighted(g, sum.node, sum.factor * phase);
}

/* One term for each open part, or if the result is a scalar, for each real piece. */
static void add_sources(graph *g, piece_list *list, flow made, source_term_list *out) {
  if (list->count)
    list->count = merge(list->items, list->count, sizeof *list->items, compare_pieces);
  for (size_t i = 0, count = 1; i < list->count; i += count) {
    const piece *first = &list->items[i];
    const value open = {first->monomial.open, 1};
    bool is_alone = open.node == NO_NODE && phase_of(first->weight) == 1;
    for (count = 1; !is_alone && i + count < list->count &&
                    compare_open_parts(&first->monomial, &first[count].monomial) == 0;)
      count++;
    value scalar = sum_scalars(g, first, count);
    term t = open.node == NO_NODE     ? term_again(g, scalar)
             : scalar.node == NO_NODE ? term_times(scalar.factor, term_again(g, open))
                                      : term_scale(g, scalar, open);
    LIST_ADD(g->pool, *out, (source_term){made, first->monomial.chirality, t});
  }
}

void structures_apply(feynman *f, const branch *b, const rule *r, const field *inputs,
                      const flow *flows, source_term_list *out) {
  junction j = {.feynman = f, .rule = r, .result = b};
  for (int i = 0; i < r->vertex->legs - 1; i++)
    j.inputs[rule_leg(r, i)] = inputs[i];
  /* The graph would drop terms with a coupling of zero, and their channels and flows with them. */
  bool vanishes = vertex_vanishes(r->vertex);
  if (vanishes)
    j.inputs[rule_leg(r, 0)].value = graph_vanishing(f->graph, inputs[0].value);
  /* With colour, each power of g_s that the recursion counts comes with 1 / sqrt(2). */
  double strength = flows ? pow(2, r->vertex->qcd / 2.0) : 1;

  coloured_list list = list_flows(f, b, r, flows);
  piece_list pieces = {0};
  for (size_t i = 0; i < list.count;) {
    flow made = list.items[i].flow;
    for (pieces.count = 0; i < list.count && list.items[i].flow == made; i++)
      add_pieces(&j, &r->vertex->terms[list.items[i].term], strength * list.items[i].weight,
                 vanishes, &pieces);
    add_sources(f->graph, &pieces, made, out);
  }
  pool_return(f->graph->pool, pieces.items);
  pool_return(f->graph->pool, list.items);
}
