#include "matrix_elements/plan/amplitudes.h"

#include <stdlib.h>

static uint64_t key_of(flow f, unsigned sector) {
  return f << PAIR_SECTOR_BITS | sector;
}

static void add_terms(recursion *r, cut c, recursion_mode mode, keyed_term_list *out) {
  pool *p = r->feynman->graph->pool;
  keyed_term_list terms = recursion_contract(r, c, mode);
  for (size_t i = 0; i < terms.count; i++)
    LIST_ADD(p, *out, terms.items[i]);
  pool_return(p, terms.items);
}

/* Makes a node of each diagram, or of each sum with the same poles. The graph sees that a diagram
 * is the same in each of its flows, and computes it once. */
static void add_separate_sums(recursion *r, keyed_term_list terms, keyed_term_list *out) {
  graph *g = r->feynman->graph;
  keyed_value_list sums = sum_by_key(g, &terms);
  for (size_t i = 0; i < sums.count; i++) {
    keyed_value d = sums.items[i];
    flow f = r->trees.items[pair_current(d.key)].flow;
    if (r->method == FINISH_DIAGRAMS)
      f = flow_close(flow_join(f, r->trees.items[pair_source(d.key)].flow));
    LIST_ADD(
        g->pool, *out,
        (keyed_term){key_of(f, pair_sector(d.key)), term_linear(g, graph_as_complex(g, d.value))});
  }
  pool_return(g->pool, sums.items);
}

typedef struct ranked_flow {
  uint64_t rank;
  flow flow;
} ranked_flow;

static int compare_ranks(const void *a, const void *b) {
  const ranked_flow *x = a, *y = b;
  if (x->rank == y->rank) /* they differ only in their rings */
    return (x->flow > y->flow) - (x->flow < y->flow);
  return (x->rank > y->rank) - (x->rank < y->rank);
}

static void add_group(recursion *r, int group, amplitudes *a) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  keyed_term_list terms = {0}, by_poles = {0};
  for (size_t i = 0; i < s->cuts.count; i++) {
    const cut c = s->cuts.items[i];
    if (c.group != group)
      continue;
    if (r->method == SUM_CURRENTS)
      add_terms(r, c, BY_FLOW, &terms);
    else if (r->method == SUM_BETWEEN_POLES)
      add_terms(r, c, BY_FLOW_AND_POLES, &by_poles);
    else
      add_separate_sums(r, recursion_contract(r, c, BY_FLOW_AND_DIAGRAM), &terms);
  }
  add_separate_sums(r, by_poles, &terms);
  keyed_value_list sums = sum_by_key(r->feynman->graph, &terms);
  for (size_t i = 0; i < sums.count; i++) {
    map_put(p, &a->indices[group], sums.items[i].key, (int32_t)a->sums.count);
    LIST_ADD(p, a->sums, sums.items[i]);
  }
  pool_return(p, sums.items);
}

amplitudes amplitudes_build(recursion *r) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  amplitudes a = {.indices = pool_take(p, (size_t)s->group_count, sizeof(map))};
  for (int group = 0; group < s->group_count; group++)
    add_group(r, group, &a);

  bool occurs[1U << FPE_ME_MAX_LEGS] = {false};
  ranked_flow *ranked = pool_take(p, a.sums.count, sizeof *ranked);
  size_t flow_count = 0;
  for (size_t i = 0; i < a.sums.count; i++) {
    uint64_t key = a.sums.items[i].key;
    flow f = key >> PAIR_SECTOR_BITS;
    occurs[pair_sector(key)] = true;
    if (flow_count == 0 || ranked[flow_count - 1].flow != f)
      ranked[flow_count++] = (ranked_flow){flow_rank(&s->colour, f), f};
  }
  qsort(ranked, flow_count, sizeof *ranked, compare_ranks);
  for (size_t i = 0; i < flow_count; i++)
    if (i == 0 || ranked[i].flow != ranked[i - 1].flow)
      LIST_ADD(p, a.flows, ranked[i].flow);
  for (unsigned sector = 0; sector < 1U << s->legs; sector++)
    if (occurs[sector])
      LIST_ADD(p, a.sectors, sector);
  return a;
}

value amplitudes_find(const amplitudes *a, int group, flow f, unsigned sector) {
  int32_t found = map_get(&a->indices[group], key_of(f, sector));
  return found == MAP_ABSENT ? zero_value : a->sums.items[found].value;
}
