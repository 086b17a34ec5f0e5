#include "matrix_elements/plan/images.h"

#include <complex.h>

static value rebuilt_put(rebuilder *b, node_id id, value made) {
  map_put(b->graph->pool, &b->indices, (uint64_t)id, (int32_t)b->made.count);
  LIST_ADD(b->graph->pool, b->made, made);
  return made;
}

/* A spinor's image is (-conj(s1), conj(s0)), which has the other chirality. */
static term term_rebuilt(rebuilder *b, term t) {
  value x = rebuilt(b, (value){t.operands[0], 1}), y = rebuilt(b, (value){t.operands[1], 1});
  if (!b->sliced && t.kernel == KERNEL_CURRENT)
    return term_times(-t.coefficient, term_current(b->graph, y, x));
  if (!b->sliced && (t.kernel == KERNEL_SLASH_LEFT || t.kernel == KERNEL_COMPLEX_SLASH_LEFT))
    t.kernel = KERNEL_SLASH_RIGHT;
  else if (!b->sliced && (t.kernel == KERNEL_SLASH_RIGHT || t.kernel == KERNEL_COMPLEX_SLASH_RIGHT))
    t.kernel = KERNEL_SLASH_LEFT;
  return term_remade(b->graph, &t, x, y);
}

static value conjugate_of(graph *g, node_id denominator) {
  const value whole = {denominator, 1}, re = graph_part(g, whole, 0, SHAPE_SCALAR, 1, 0),
              im = graph_part(g, whole, 1, SHAPE_SCALAR, 1, 0);
  term parts[] = {term_scale(g, re, graph_constant(g, 1)),
                  term_scale(g, im, graph_constant(g, -I))};
  return graph_sum(g, parts, 2);
}

static value node_rebuilt(rebuilder *b, node_id id) {
  graph *g = b->graph;
  const node n = *graph_node(g, id);
  if (b->sliced && !n.terms)
    return graph_part(g, (value){n.owner, 1}, n.offset, n.shape, n.width, 0);
  if (g->one.node != NO_NODE && id == g->i.node)
    return (value){id, -1};
  if (b->conjugates_widths && n.terms && n.terms->kernel == KERNEL_COMPLEX_DENOMINATOR)
    return conjugate_of(g, id);
  if (!n.terms || kernel_traits_of(n.terms->kernel)->kind == KIND_STATE) {
    b->has_failed = true;
    return zero_value;
  }
  term *terms = pool_take(g->pool, n.term_count, sizeof *terms);
  for (size_t i = 0; i < n.term_count && !b->has_failed; i++)
    terms[i] = term_rebuilt(b, n.terms[i]);
  value sum = b->has_failed ? zero_value : graph_sum(g, terms, n.term_count);
  pool_return(g->pool, terms);
  return sum.node != NO_NODE && n.shape == SHAPE_SCALAR && n.width == 2 ? graph_as_complex(g, sum)
                                                                        : sum;
}

value rebuilt(rebuilder *b, value v) {
  if (v.node == NO_NODE ||
      (b->sliced ? !(graph_node(b->graph, v.node)->legs & b->sliced) : graph_is_real(b->graph, v)))
    return v;
  const int32_t index = map_get(&b->indices, (uint64_t)v.node);
  const value made = index == MAP_ABSENT || !b->made.items
                         ? rebuilt_put(b, v.node, node_rebuilt(b, v.node))
                         : b->made.items[index];
  return (value){made.node, made.factor * v.factor};
}

rebuilder images_start(const recursion *r) {
  rebuilder b = {.graph = r->feynman->graph};
  for (int leg = 0; leg < b.graph->legs; leg++)
    if (r->feynman->skeleton->fermions >> leg & 1) {
      const node_id left = r->externals[leg][LEFT].node, right = r->externals[leg][RIGHT].node;
      rebuilt_put(&b, left, (value){right, b.graph->radix[leg] == 1 ? -1 : 1});
      rebuilt_put(&b, right, (value){left, 1});
    }
  return b;
}
