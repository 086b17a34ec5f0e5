#include "matrix_elements/plan/amplitudes.h"

#include <stdlib.h>

static uint64_t key_of(flow f, unsigned sector) {
  return f << FPE_ME_MAX_LEGS | sector;
}

static void add_cut_terms(recursion *r, cut c, keyed_term_list *out) {
  const component_list *currents = recursion_expand(r, c.current, BY_FLOW);
  const component_list *sources = recursion_expand(r, c.source, BY_FLOW);
  for (size_t i = 0; i < currents->count; i++) {
    const component *current = &currents->items[i];
    field coupled = recursion_couple(r, c, current->field, BY_FLOW);
    for (size_t j = 0; j < sources->count; j++) {
      const component *source = &sources->items[j];
      if (source->field.chirality != coupled.chirality)
        continue;
      flow f = flow_close(flow_join(current->tag, source->tag));
      LIST_ADD(r->feynman->graph->pool, *out,
               (keyed_term){key_of(f, current->sector | source->sector),
                            feynman_contract(r->feynman, coupled, source->field)});
    }
  }
}

typedef struct ranked_flow {
  uint64_t rank;
  flow flow;
} ranked_flow;

static int compare_ranks(const void *a, const void *b) {
  uint64_t x = ((const ranked_flow *)a)->rank, y = ((const ranked_flow *)b)->rank;
  return (x > y) - (x < y);
}

amplitudes amplitudes_build(recursion *r) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  keyed_term_list terms = {0};
  for (size_t i = 0; i < s->cuts.count; i++)
    add_cut_terms(r, s->cuts.items[i], &terms);
  amplitudes a = {.sums = sum_by_key(r->feynman->graph, &terms)};

  bool occurs[1U << FPE_ME_MAX_LEGS] = {false};
  ranked_flow *ranked = pool_take(p, a.sums.count, sizeof *ranked);
  size_t flow_count = 0;
  for (size_t i = 0; i < a.sums.count; i++) {
    uint64_t key = a.sums.items[i].key;
    flow f = key >> FPE_ME_MAX_LEGS;
    map_put(p, &a.indices, key, (int32_t)i);
    occurs[key ^ key_of(f, 0)] = true;
    if (flow_count == 0 || ranked[flow_count - 1].flow != f)
      ranked[flow_count++] = (ranked_flow){flow_rank(&s->colour, f), f};
  }
  qsort(ranked, flow_count, sizeof *ranked, compare_ranks);
  for (size_t i = 0; i < flow_count; i++)
    LIST_ADD(p, a.flows, ranked[i].flow);
  for (unsigned sector = 0; sector < 1U << s->legs; sector++)
    if (occurs[sector])
      LIST_ADD(p, a.sectors, sector);
  return a;
}

value amplitudes_find(const amplitudes *a, flow f, unsigned sector) {
  int32_t found = map_get(&a->indices, key_of(f, sector));
  return found == MAP_ABSENT ? zero_value : a->sums.items[found].value;
}
