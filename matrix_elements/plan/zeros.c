#include "matrix_elements/plan/zeros.h"

#include "matrix_elements/plan/structures.h"

/* The recursion on colour alone. */
typedef struct painter {
  const feynman *feynman;
  flow_list *flows; /* [branch id]; empty until they are needed */
} painter;

static void repeats_drop(pool *p, flow_list *list) {
  map seen = {0};
  size_t kept = 0;
  for (size_t i = 0; i < list->count; i++)
    if (map_get(&seen, list->items[i]) == MAP_ABSENT) {
      map_put(p, &seen, list->items[i], 0);
      list->items[kept++] = list->items[i];
    }
  list->count = kept;
  pool_return(p, seen.entries);
}

static const flow_list *branch_flows(painter *self, const branch *b);

/* For each choice of a flow of each child from `input` on. */
static void add_split_flows(painter *self, const branch *b, const split *s, flow *chosen,
                            int input) {
  if (input == s->rule->vertex->legs - 1) {
    structures_list_flows(self->feynman, b, s->rule, chosen, &self->flows[b->id]);
    return;
  }
  const flow_list *own = branch_flows(self, s->children[input]);
  for (size_t i = 0; i < own->count; i++) {
    chosen[input] = own->items[i];
    add_split_flows(self, b, s, chosen, input + 1);
  }
}

static const flow_list *branch_flows(painter *self, const branch *b) {
  pool *p = self->feynman->graph->pool;
  flow_list *all = &self->flows[b->id];
  if (all->count)
    return all;
  if (b->splits.count == 0)
    LIST_ADD(p, *all, flow_of_leg(&self->feynman->skeleton->colour, __builtin_ctz(b->legs)));
  for (size_t i = 0; i < b->splits.count; i++)
    add_split_flows(self, b, &b->splits.items[i], (flow[RULE_MAX_INPUTS]){0}, 0);
  repeats_drop(p, all);
  return all;
}

static flow_list whole_flows(const recursion *r) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  painter self = {r->feynman, pool_take(p, s->branch_count, sizeof(flow_list))};
  flow_list all = {0};
  for (size_t i = 0; i < s->cuts.count; i++) {
    const cut c = s->cuts.items[i];
    const flow_list *xs = branch_flows(&self, c.current), *ys = branch_flows(&self, c.source);
    flow whole;
    for (size_t x = 0; x < xs->count; x++)
      for (size_t y = 0; y < ys->count; y++)
        if (recursion_join(r, c, xs->items[x], ys->items[y], &whole))
          LIST_ADD(p, all, whole);
  }
  repeats_drop(p, &all);
  return all;
}

void zeros_fill(const recursion *r, amplitudes *a) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  const flow_list flows = whole_flows(r);
  for (size_t i = 0; i < flows.count; i++) {
    LIST_ADD(p, a->flows, flows.items[i]);
    flow *at = &a->flows.items[i];
    for (const uint64_t rank = flow_rank(&s->colour, *at);
         at > a->flows.items && flow_rank(&s->colour, at[-1]) > rank; at--)
      at[0] = at[-1];
    *at = flows.items[i];
  }
  unsigned sector = 0;
  for (int leg = 0; leg < s->legs; leg++)
    if (r->externals[leg][LEFT].node == NO_NODE)
      sector |= 1U << leg;
  LIST_ADD(p, a->sectors, sector);
}
