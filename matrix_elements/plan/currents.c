#include "matrix_elements/plan/currents.h"

#include "matrix_elements/plan/polarised.h"
#include "matrix_elements/plan/structures.h"

#include <math.h>
#include <stdlib.h>

typedef struct expansion {
  bool is_done;
  component_list components;
} expansion;

enum { SECTOR_SHIFT = 1, TAG_SHIFT = SECTOR_SHIFT + FPE_ME_MAX_LEGS };

static pool *pool_of(const recursion *r) {
  return r->feynman->graph->pool;
}

static const particle *particle_at(const recursion *r, int index) {
  return &r->feynman->skeleton->model->particles[index];
}

void recursion_start(recursion *r, feynman *f, method how) {
  const skeleton *s = f->skeleton;
  *r = (recursion){.feynman = f, .method = how};
  for (int mode = BY_FLOW; mode < MODE_COUNT; mode++)
    r->expansions[mode] = pool_take(pool_of(r), s->branch_count, sizeof(expansion));
  for (int leg = 0; leg < s->legs; leg++) {
    feynman_external(f, leg, r->externals[leg]);
    if (skeleton_is_polarised(s, leg))
      polarised_external(f, leg, r->externals[leg]);
  }
}

static int compare_keys(const void *a, const void *b) {
  uint64_t x = ((const keyed_term *)a)->key, y = ((const keyed_term *)b)->key;
  return (x > y) - (x < y);
}

keyed_value_list sum_by_key(graph *g, keyed_term_list *terms) {
  keyed_value_list sums = {0};
  if (terms->count)
    qsort(terms->items, terms->count, sizeof *terms->items, compare_keys);
  term *group = pool_take(g->pool, terms->count, sizeof *group);
  for (size_t i = 0; i < terms->count;) {
    uint64_t key = terms->items[i].key;
    size_t count = 0;
    for (; i < terms->count && terms->items[i].key == key; i++)
      group[count++] = terms->items[i].term;
    value sum = graph_sum(g, group, count);
    if (sum.node != NO_NODE)
      LIST_ADD(g->pool, sums, (keyed_value){key, sum});
  }
  pool_return(g->pool, group);
  pool_return(g->pool, terms->items);
  *terms = (keyed_term_list){0};
  return sums;
}

static uint64_t tree_find(recursion *r, map *indices, uint64_t key, tree t) {
  int32_t index = map_get(indices, key);
  if (index == MAP_ABSENT) {
    index = (int32_t)r->trees.count;
    LIST_ADD(pool_of(r), r->trees, t);
    map_put(pool_of(r), indices, key, index);
  }
  return (uint64_t)index;
}

/* Without colour, the same two subtrees in either order are the same diagram. */
static uint64_t tree_tag(recursion *r, recursion_mode mode, tree t) {
  bool is_swapped = mode == BY_DIAGRAM && t.children[0] > t.children[1];
  uint64_t key = (uint64_t)t.children[is_swapped] << TREE_BITS | (uint64_t)t.children[!is_swapped];
  key = key * (MODEL_MAX_PARTICLES + 1) + (t.branch ? t.branch->particle : MODEL_MAX_PARTICLES);
  return tree_find(r, &r->tree_indices, key, t);
}

static flow flow_of(const recursion *r, recursion_mode mode, const component *c) {
  return mode == BY_FLOW ? c->tag : r->trees.items[c->tag].flow;
}

/* They end at a NULL, or at the most that there can be. */
static int count_inputs(const component *const *inputs) {
  int count = 2;
  while (count < RULE_MAX_INPUTS && inputs[count])
    count++;
  return count;
}

/* A tree on a rule's inputs. */
static tree tree_of(recursion *r, const branch *b, const rule *vertex_rule, recursion_mode mode,
                    const component *const *inputs, flow f) {
  tree t = {b, vertex_rule, {(int32_t)inputs[0]->tag, (int32_t)inputs[1]->tag}, f, 0};
  for (int i = 2; i < count_inputs(inputs); i++) {
    t.children[0] = (int32_t)tree_tag(r, mode, (tree){.children = {t.children[0], t.children[1]}});
    t.children[1] = (int32_t)inputs[i]->tag;
  }
  return t;
}

static uint64_t flow_label(recursion *r, flow f) {
  if (map_get(&r->flow_labels, f) == MAP_ABSENT)
    map_put(pool_of(r), &r->flow_labels, f, (int32_t)r->flow_labels.count);
  return (uint64_t)map_get(&r->flow_labels, f);
}

/* Several vertices may join the same subtrees, and each may make several flows. */
static uint64_t general_tree_tag(recursion *r, recursion_mode mode, tree t) {
  enum { RULE_BITS = 20, LABEL_BITS = 64 - TREE_BITS - RULE_BITS };
  _Static_assert(FPE_ME_MAX_LEGS * MODEL_MAX_VERTICES < 1 << RULE_BITS, "a number for each rule");
  uint64_t key = tree_tag(r, mode, (tree){.children = {t.children[0], t.children[1]}});
  key = (key << RULE_BITS | (uint64_t)t.rule->id) << LABEL_BITS;
  return tree_find(r, &r->general_trees, key | flow_label(r, t.flow), t);
}

/* Two sets that shared a hash would be summed together, which costs only time. */
static uint64_t poles_tag(recursion *r, flow f, uint64_t poles) {
  return tree_find(r, &r->pole_trees, poles >> TREE_BITS << TREE_BITS | flow_label(r, f),
                   (tree){.flow = f, .poles = poles});
}

/* The same from either side of the line. */
static uint64_t pole_hash(const recursion *r, const branch *b) {
  const uint64_t mixer = 0x9e3779b97f4a7c15U;
  const unsigned legs = b->legs & 1 ? b->legs ^ ((1U << r->feynman->skeleton->legs) - 1) : b->legs;
  const uint64_t line = (uint64_t)llabs(particle_at(r, b->particle)->pdg) << FPE_ME_MAX_LEGS | legs;
  const uint64_t mixed = line * mixer;
  return feynman_is_pole(r->feynman, b) ? (mixed ^ mixed >> 32) * mixer : 0;
}

static uint64_t vertex_tag(recursion *r, const branch *b, const rule *vertex_rule,
                           recursion_mode mode, const component *const *inputs, flow f) {
  if (mode == BY_FLOW)
    return f;
  if (mode != BY_FLOW_AND_POLES)
    return general_tree_tag(r, mode, tree_of(r, b, vertex_rule, mode, inputs, f));
  uint64_t poles = pole_hash(r, b);
  for (int i = 0; i < count_inputs(inputs); i++)
    poles += r->trees.items[inputs[i]->tag].poles;
  return poles_tag(r, f, poles);
}

static void expand_external(recursion *r, const branch *b, recursion_mode mode,
                            component_list *out) {
  int leg = __builtin_ctz(b->legs);
  flow f = flow_of_leg(&r->feynman->skeleton->colour, leg);
  uint64_t tag = mode == BY_FLOW ? f : r->trees.count;
  if (mode != BY_FLOW)
    LIST_ADD(pool_of(r), r->trees, (tree){.branch = b, .flow = f});
  bool is_massless = particle_at(r, b->particle)->mass == 0;
  for (chirality c = LEFT; c <= RIGHT; c++)
    if (r->externals[leg][c].node != NO_NODE)
      LIST_ADD(
          pool_of(r), *out,
          (component){tag, is_massless && c == RIGHT ? b->legs : 0, {b, c, r->externals[leg][c]}});
}

static void add_term(recursion *r, uint64_t tag, uint64_t sector, chirality c, term t,
                     keyed_term_list *out) {
  LIST_ADD(pool_of(r), *out, (keyed_term){tag << TAG_SHIFT | sector << SECTOR_SHIFT | c, t});
}

static void add_vertex_terms(recursion *r, const branch *b, const split *s, recursion_mode mode,
                             const component *const *inputs, keyed_term_list *out) {
  field fields[RULE_MAX_INPUTS];
  flow flows[RULE_MAX_INPUTS];
  uint64_t sector = 0;
  for (int i = 0; i < count_inputs(inputs); i++) {
    fields[i] = inputs[i]->field;
    if (fields[i].value.node == NO_NODE)
      return;
    flows[i] = flow_of(r, mode, inputs[i]);
    sector |= inputs[i]->sector;
  }
  source_term_list made = {0};
  structures_apply(r->feynman, b, s->rule, fields, mode == BY_DIAGRAM ? NULL : flows, &made);
  for (size_t i = 0; i < made.count; i++) {
    source_term x = made.items[i];
    add_term(r, vertex_tag(r, b, s->rule, mode, inputs, x.flow), sector, x.chirality, x.term, out);
  }
  pool_return(pool_of(r), made.items);
}

/* For each choice of a component of each child, the last running fastest. */
static void add_split_terms(recursion *r, const branch *b, const split *s, recursion_mode mode,
                            keyed_term_list *out) {
  const component_list *lists[RULE_MAX_INPUTS];
  size_t choices = 1;
  int count = 0;
  for (; count < 2 || (count < RULE_MAX_INPUTS && s->children[count]); count++) {
    lists[count] = recursion_expand(r, s->children[count], mode);
    choices *= lists[count]->count;
  }
  for (size_t choice = 0; choice < choices; choice++) {
    const component *inputs[RULE_MAX_INPUTS] = {NULL};
    size_t rest = choice;
    for (int i = count; i-- > 0; rest /= lists[i]->count)
      inputs[i] = &lists[i]->items[rest % lists[i]->count];
    add_vertex_terms(r, b, s, mode, inputs, out);
  }
}

/* Whether a component is the first of its tree. */
static bool starts_tree(const component_list *list, size_t index) {
  return index == 0 || list->items[index - 1].tag != list->items[index].tag;
}

static int compare_tags(const void *a, const void *b) {
  uint64_t x = ((const component *)a)->tag, y = ((const component *)b)->tag;
  return (x > y) - (x < y);
}

/* Adds a zero for each tree of a split of two that has no component. */
static void add_zero_trees(recursion *r, const branch *b, const split *s, component_list *out) {
  const component_list *xs = recursion_expand(r, s->children[0], BY_DIAGRAM),
                       *ys = recursion_expand(r, s->children[1], BY_DIAGRAM);
  for (size_t i = 0; i < xs->count; i++)
    for (size_t k = 0; k < ys->count && starts_tree(xs, i); k++) {
      if (!starts_tree(ys, k))
        continue;
      const tree t = {b, s->rule, {(int32_t)xs->items[i].tag, (int32_t)ys->items[k].tag}, 0, 0};
      const component zero = {general_tree_tag(r, BY_DIAGRAM, t), 0, {b, LEFT, zero_value}};
      if (out->count && bsearch(&zero, out->items, out->count, sizeof zero, compare_tags))
        continue;
      LIST_ADD(pool_of(r), *out, zero);
      component *at = &out->items[out->count - 1];
      for (; at > out->items && at[-1].tag > zero.tag; at--)
        at[0] = at[-1];
      *at = zero;
    }
}

static void expand_internal(recursion *r, const branch *b, recursion_mode mode,
                            component_list *out) {
  keyed_term_list terms = {0};
  for (size_t i = 0; i < b->splits.count; i++)
    if (mode != BY_DIAGRAM || !b->splits.items[i].children[2])
      add_split_terms(r, b, &b->splits.items[i], mode, &terms);
  keyed_value_list sums = sum_by_key(r->feynman->graph, &terms);
  polarisation wanted = constraints_polarisation(r->feynman->skeleton->reaction, b->legs);

  for (size_t i = 0; i < sums.count;) {
    uint64_t key = sums.items[i].key >> SECTOR_SHIFT;
    value parts[2] = {zero_value, zero_value};
    for (; i < sums.count && sums.items[i].key >> SECTOR_SHIFT == key; i++)
      parts[sums.items[i].key & RIGHT] = sums.items[i].value;
    if (!b->is_source && wanted.count)
      polarised_propagate(r->feynman, b, wanted, parts);
    else if (!b->is_source)
      feynman_propagate(r->feynman, b, parts);
    unsigned sector = key & ((1U << FPE_ME_MAX_LEGS) - 1);
    for (chirality c = LEFT; c <= RIGHT; c++)
      if (parts[c].node != NO_NODE)
        LIST_ADD(pool_of(r), *out, (component){key >> FPE_ME_MAX_LEGS, sector, {b, c, parts[c]}});
  }
  pool_return(pool_of(r), sums.items);
  for (size_t i = 0; i < b->splits.count && mode == BY_DIAGRAM; i++)
    if (!b->splits.items[i].children[2])
      add_zero_trees(r, b, &b->splits.items[i], out);
}

const component_list *recursion_expand(recursion *r, const branch *b, recursion_mode mode) {
  expansion *e = &r->expansions[mode][b->id];
  if (!e->is_done)
    (b->splits.count ? expand_internal : expand_external)(r, b, mode, &e->components);
  e->is_done = true;
  return &e->components;
}

field recursion_couple(recursion *r, cut c, field current, recursion_mode mode) {
  graph *g = r->feynman->graph;
  /* Colour flows use generators that are sqrt(2) times the usual ones. */
  double share = mode == BY_DIAGRAM ? 1 : 0.5;
  for (int power = c.current->qcd + c.source->qcd - r->feynman->skeleton->least_qcd; power > 0;
       power -= 2) {
    value coupling =
        power == 1 ? (value){graph_gs(g).node, sqrt(share)} : (value){g->gs2.node, share};
    current.value = graph_value(g, term_scale(g, coupling, current.value));
  }
  return current;
}

bool recursion_join(const recursion *r, cut c, flow current, flow source, flow *whole) {
  if (particle_at(r, c.current->particle)->colour == OCTET &&
      flow_has_ends(current) != flow_has_ends(source))
    return false;
  *whole = flow_close(flow_join(current, source));
  return !flow_has_lone_gluon(*whole);
}

/* Adds a vanishing product for each pair of trees that has no other. */
static void add_zero_diagrams(recursion *r, const component_list *currents,
                              const component_list *sources, keyed_term_list *terms) {
  graph *g = r->feynman->graph;
  map pairs = {0};
  for (size_t i = 0; i < terms->count; i++)
    if (terms->items[i].term.coefficient != 0)
      map_put(g->pool, &pairs, terms->items[i].key >> PAIR_SECTOR_BITS, 0);
  for (size_t i = 0; i < currents->count; i++)
    for (size_t j = 0; j < sources->count && starts_tree(currents, i); j++) {
      const uint64_t pair = sources->items[j].tag << TREE_BITS | currents->items[i].tag;
      if (starts_tree(sources, j) && map_get(&pairs, pair) == MAP_ABSENT)
        LIST_ADD(g->pool, *terms,
                 (keyed_term){pair << PAIR_SECTOR_BITS,
                              term_scale(g, g->unit, graph_vanishing(g, g->unit))});
    }
  pool_return(g->pool, pairs.entries);
}

keyed_term_list recursion_contract(recursion *r, cut c, recursion_mode mode) {
  const component_list *currents = recursion_expand(r, c.current, mode);
  const component_list *sources = recursion_expand(r, c.source, mode);
  keyed_term_list terms = {0};
  for (size_t i = 0; i < currents->count; i++) {
    const component *current = &currents->items[i];
    field coupled = recursion_couple(r, c, current->field, mode);
    for (size_t j = 0; j < sources->count; j++) {
      const component *source = &sources->items[j];
      if (source->field.chirality != coupled.chirality)
        continue;
      flow whole = 0;
      if (mode != BY_DIAGRAM &&
          !recursion_join(r, c, flow_of(r, mode, current), flow_of(r, mode, source), &whole))
        continue;
      term product = feynman_contract(r->feynman, coupled, source->field);
      uint64_t tag = mode == BY_FLOW ? whole : source->tag << TREE_BITS | current->tag;
      if (mode == BY_FLOW_AND_POLES)
        tag = poles_tag(r, whole,
                        r->trees.items[current->tag].poles + r->trees.items[source->tag].poles);
      LIST_ADD(pool_of(r), terms,
               (keyed_term){tag << PAIR_SECTOR_BITS | current->sector | source->sector, product});
    }
  }
  if (mode == BY_DIAGRAM)
    add_zero_diagrams(r, currents, sources, &terms);
  return terms;
}
