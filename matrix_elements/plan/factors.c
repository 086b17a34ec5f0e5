#include "matrix_elements/plan/factors.h"

#include <stdlib.h>

enum { MAX_FACTORS = 3 * FPE_ME_MAX_LEGS };

/* A product of scalars that have one state, in the order of their nodes. */
typedef struct factors {
  int count;
  node_id nodes[MAX_FACTORS];
} factors;

/* A core without a node is a number. */
typedef struct factored {
  factors factors;
  value core;
} factored;

/* ---- Products ---- */

static factors factors_join(const factors *a, const factors *b) {
  factors all = {0};
  for (int i = 0, j = 0; i < a->count || j < b->count;)
    all.nodes[all.count++] = j == b->count || (i < a->count && a->nodes[i] < b->nodes[j])
                                 ? a->nodes[i++]
                                 : b->nodes[j++];
  return all;
}

/* Those of `a` that `b` has too, or those that it lacks. */
static factors factors_filter(const factors *a, const factors *b, bool keeps_common) {
  factors kept = {0};
  for (int i = 0, j = 0; i < a->count; i++) {
    while (j < b->count && b->nodes[j] < a->nodes[i])
      j++;
    const bool is_common = j < b->count && b->nodes[j] == a->nodes[i];
    j += is_common;
    if (is_common == keeps_common)
      kept.nodes[kept.count++] = a->nodes[i];
  }
  return kept;
}

/* The real ones go first, which is cheaper. */
static value factors_multiply(graph *g, const factors *f) {
  value product = zero_value;
  for (int is_complex = 0; is_complex < 2; is_complex++)
    for (int i = 0; i < f->count; i++) {
      const value next = {f->nodes[i], 1};
      if (graph_is_complex(g, next) == is_complex)
        product = product.node == NO_NODE ? next : graph_value(g, term_scale(g, product, next));
    }
  return f->count ? product : graph_constant(g, 1);
}

/* ---- Nodes ---- */

static const factored *factor_out(splitter *s, node_id id);

static bool is_number(value core) {
  return core.node == NO_NODE && core.factor != 0;
}

/* Fierz's identity turns the dot of two lines' currents into two brackets, which is less work. */
static bool fierz_term(graph *g, value a, value b, term *out) {
  const node x = *graph_node(g, a.node), y = *graph_node(g, b.node);
  if (x.term_count != 1 || y.term_count != 1 || x.terms->kernel != KERNEL_CURRENT ||
      y.terms->kernel != KERNEL_CURRENT)
    return false;
  value brackets[2];
  for (int i = 0; i < 2; i++)
    brackets[i] = graph_value(
        g, term_bracket(g, (value){x.terms->operands[i], 1}, (value){y.terms->operands[i], 1}));
  *out = term_times(2 * a.factor * x.terms->coefficient * b.factor * y.terms->coefficient,
                    term_scale(g, brackets[0], brackets[1]));
  return true;
}

/* A term on its operands' cores, with the factors that the other terms do not share. */
static term core_term(splitter *s, const term *t, const factors *rest) {
  graph *g = s->graph;
  value a = factor_out(s, t->operands[0])->core, b = factor_out(s, t->operands[1])->core;
  if (is_number(a) || is_number(b)) {
    const double number = is_number(a) ? a.factor : b.factor;
    return term_times(t->coefficient * number,
                      term_scale(g, factors_multiply(g, rest), is_number(a) ? b : a));
  }
  if (rest->count && a.node != NO_NODE && b.node != NO_NODE) {
    value *smaller = graph_slots(g, a.node) <= graph_slots(g, b.node) ? &a : &b;
    *smaller = graph_value(g, term_scale(g, factors_multiply(g, rest), *smaller));
  }
  term brackets;
  if (t->kernel == KERNEL_COMPLEX_DOT && a.node != NO_NODE && b.node != NO_NODE &&
      fierz_term(g, a, b, &brackets))
    return term_times(t->coefficient, brackets);
  return term_remade(g, t, a, b);
}

static factored split_sum(splitter *s, node_id id) {
  graph *g = s->graph;
  const node n = *graph_node(g, id);
  factors *all = pool_take(g->pool, n.term_count, sizeof *all);
  factored out = {.core = {id, 1}};
  for (size_t i = 0; i < n.term_count; i++) {
    const factored *a = factor_out(s, n.terms[i].operands[0]),
                   *b = factor_out(s, n.terms[i].operands[1]);
    if (a->factors.count + b->factors.count > MAX_FACTORS)
      return (factored){.core = {id, 1}};
    all[i] = factors_join(&a->factors, &b->factors);
    out.factors = i ? factors_filter(&out.factors, &all[i], true) : all[i];
  }
  const value a = factor_out(s, n.terms->operands[0])->core,
              b = factor_out(s, n.terms->operands[1])->core;
  if (n.term_count == 1 && (is_number(a) || is_number(b))) {
    out.core = (value){is_number(a) ? b.node : a.node, n.terms->coefficient * a.factor * b.factor};
  } else {
    term *terms = pool_take(g->pool, n.term_count, sizeof *terms);
    for (size_t i = 0; i < n.term_count; i++) {
      const factors rest = factors_filter(&all[i], &out.factors, false);
      terms[i] = core_term(s, &n.terms[i], &rest);
    }
    out.core = graph_sum(g, terms, n.term_count);
    pool_return(g->pool, terms);
  }
  pool_return(g->pool, all);
  return out;
}

static factored split_node(splitter *s, node_id id) {
  const node *n = graph_node(s->graph, id);
  const bool is_product = n->terms && kernel_traits_of(n->terms->kernel)->kind == KIND_PRODUCT &&
                          n->terms->kernel != KERNEL_ADD;
  if (id == s->graph->one.node)
    return (factored){.core = {NO_NODE, 1}};
  if (n->shape == SHAPE_SCALAR && n->legs == 0 &&
      !(is_product && n->term_count == 1 && n->terms->coefficient == 1 &&
        graph_node(s->graph, n->terms->operands[0])->shape == SHAPE_SCALAR)) {
    const bool stays = s->keeps_real_scalars && !n->is_pole && n->width == 1;
    return stays ? (factored){.core = {id, 1}} : (factored){{1, {id}}, {NO_NODE, 1}};
  }
  return is_product ? split_sum(s, id) : (factored){.core = {id, 1}};
}

static const factored *factor_out(splitter *s, node_id id) {
  const int32_t index = map_get(&s->indices, (uint64_t)id);
  if (s->known.items && index != MAP_ABSENT)
    return s->known.items[index];
  const factored found = split_node(s, id);
  const factored *kept = pool_copy(s->graph->pool, &found, 1, sizeof found);
  map_put(s->graph->pool, &s->indices, (uint64_t)id, (int32_t)s->known.count);
  LIST_ADD(s->graph->pool, s->known, kept);
  return kept;
}

value factors_take_common(splitter *s, value *values, size_t count) {
  const factors *common = NULL;
  for (size_t i = 0; i < count; i++) {
    if (values[i].node == NO_NODE)
      continue;
    const factors *own = &factor_out(s, values[i].node)->factors;
    if (common && (own->count != common->count || factors_filter(own, common, false).count))
      return zero_value;
    common = own;
  }
  bool is_complex = false;
  for (int i = 0; common && i < common->count; i++)
    is_complex |= graph_is_complex(s->graph, (value){common->nodes[i], 1});
  if (!common || !(is_complex || (s->keeps_real_scalars && common->count)))
    return zero_value;
  for (size_t i = 0; i < count; i++)
    if (values[i].node != NO_NODE) {
      const value core = factor_out(s, values[i].node)->core;
      values[i] = (value){core.node, core.factor * values[i].factor};
    }
  return factors_multiply(s->graph, common);
}

/* ---- Results ---- */

/* The terms are keyed by their cores. Where those are long, their scalars are summed first. */
static value sum_by_core(graph *g, keyed_term_list *scalars) {
  enum { LEAST_SLOTS_TO_SUM = 8 };
  keyed_term_list terms = {0};
  keyed_term_list shared = {0};
  map uses = {0}; /* of each core, less one */
  for (size_t i = 0; i < scalars->count; i++)
    map_put(g->pool, &uses, scalars->items[i].key, map_get(&uses, scalars->items[i].key) + 1);
  for (size_t i = 0; i < scalars->count; i++) {
    const keyed_term x = scalars->items[i];
    const value scalar = {x.term.operands[0], x.term.coefficient}, core = {(node_id)x.key, 1};
    if (map_get(&uses, x.key) > 0 && graph_slots(g, core.node) >= LEAST_SLOTS_TO_SUM)
      LIST_ADD(g->pool, shared, (keyed_term){x.key, term_again(g, scalar)});
    else
      LIST_ADD(g->pool, terms, (keyed_term){0, term_scale(g, scalar, core)});
  }
  keyed_value_list sums = sum_by_key(g, &shared);
  for (keyed_value *x = sums.items; x != sums.items + sums.count; x++)
    LIST_ADD(g->pool, terms, (keyed_term){0, term_scale(g, x->value, (value){(node_id)x->key, 1})});
  pool_return(g->pool, sums.items);
  pool_return(g->pool, scalars->items);
  pool_return(g->pool, uses.entries);
  sums = sum_by_key(g, &terms);
  return sums.count ? sums.items->value : zero_value;
}

static value result_rewrite(splitter *s, value v, bool is_norm) {
  graph *g = s->graph;
  if (v.node == NO_NODE)
    return v;
  const node n = *graph_node(g, v.node);
  keyed_term_list scalars = {0};
  for (const term *t = n.terms; t != n.terms + n.term_count; t++) {
    const factored *whole = factor_out(s, t->operands[0]);
    if (whole->core.node == NO_NODE)
      continue;
    value scalar = factors_multiply(g, &whole->factors);
    value core = whole->core;
    if (is_norm) {
      const double square = scalar.factor * core.factor * scalar.factor * core.factor;
      scalar = graph_value(g, term_norm(g, (value){scalar.node, 1}));
      core = graph_value(g, term_norm(g, (value){core.node, 1}));
      scalar.factor *= square;
    }
    const term held = {.operands = {scalar.node},
                       .coefficient = v.factor * t->coefficient * scalar.factor * core.factor};
    LIST_ADD(g->pool, scalars, (keyed_term){(uint64_t)core.node, held});
  }
  return sum_by_core(g, &scalars);
}

void factors_take_out(graph *g, method how, amplitudes *a, diagram_list *diagrams) {
  splitter s = {.graph = g, .keeps_real_scalars = how == SUM_BETWEEN_POLES};
  for (size_t i = 0; i < a->sums.count; i++)
    a->sums.items[i].value = result_rewrite(&s, a->sums.items[i].value, false);
  for (size_t i = 0; i < diagrams->count && how == FINISH_DIAGRAMS; i++)
    diagrams->items[i].weight = result_rewrite(&s, diagrams->items[i].weight, true);
}
