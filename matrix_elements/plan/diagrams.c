#include "matrix_elements/plan/diagrams.h"

#include "matrix_elements/plan/densities.h"
#include "matrix_elements/plan/structures.h"

#include <stdlib.h>
#include <string.h>

typedef struct side {
  int32_t tree;
  density density;
} side;

typedef LIST(side) side_list;

/* The density matrix of each tree of one of a cut's branches. */
static side_list list_sides(recursion *r, splitter *cores, cut c, const branch *b) {
  graph *g = r->feynman->graph;
  const component_list *components = recursion_expand(r, b, BY_DIAGRAM);
  value(*sectors)[2] = pool_take(g->pool, components->count, sizeof *sectors);
  side_list sides = {0};
  for (const component *x = components->items, *end = x + components->count; x != end;) {
    const uint64_t tag = x->tag;
    size_t count = 0;
    for (; x != end && x->tag == tag; x++) {
      if (count == 0 || x[-1].sector != x->sector) {
        sectors[count][LEFT] = sectors[count][RIGHT] = zero_value;
        count++;
      }
      sectors[count - 1][x->field.chirality] =
          (b->is_source ? x->field : recursion_couple(r, c, x->field, BY_DIAGRAM)).value;
    }
    LIST_ADD(g->pool, sides,
             (side){(int32_t)tag, density_of(cores, r->feynman->skeleton, b, sectors, count)});
  }
  pool_return(g->pool, sectors);
  return sides;
}

static void add_traces(recursion *r, splitter *cores, cut c, diagram_list *out) {
  graph *g = r->feynman->graph;
  spin exchanged = r->feynman->skeleton->model->particles[c.current->particle].spin;
  side_list currents = list_sides(r, cores, c, c.current),
            sources = list_sides(r, cores, c, c.source);
  for (size_t j = 0; j < sources.count; j++)
    for (size_t i = 0; i < currents.count; i++) {
      const side *current = &currents.items[i], *source = &sources.items[j];
      LIST_ADD(g->pool, *out,
               (diagram){current->tree, source->tree,
                         density_trace(g, exchanged, &current->density, &source->density)});
    }
  pool_return(g->pool, currents.items);
  pool_return(g->pool, sources.items);
}

/* Sums the terms of each key, and then the squares of the sums that differ only in their sector. */
static keyed_value_list sum_squares(graph *g, keyed_term_list *terms) {
  keyed_value_list sectors = sum_by_key(g, terms);
  for (size_t i = 0; i < sectors.count; i++) {
    keyed_value s = sectors.items[i];
    LIST_ADD(g->pool, *terms,
             (keyed_term){s.key ^ pair_sector(s.key), term_norm(g, graph_as_complex(g, s.value))});
  }
  return sum_by_key(g, terms);
}

static void add_squares(recursion *r, cut c, diagram_list *out) {
  graph *g = r->feynman->graph;
  keyed_term_list terms = recursion_contract(r, c, BY_DIAGRAM);
  keyed_value_list squares = sum_squares(g, &terms);
  for (size_t i = 0; i < squares.count; i++) {
    keyed_value s = squares.items[i];
    LIST_ADD(g->pool, *out, (diagram){pair_current(s.key), pair_source(s.key), s.value});
  }
}

int signatures_compare(const void *a, const void *b) {
  return memcmp(a, b, offsetof(signature, diagram));
}

signature diagram_sign(const skeleton *s, const fpe_me_propagator *propagators, size_t index) {
  signature result = {.diagram = index};
  for (int i = 0; i < s->legs - 3; i++) {
    fpe_me_propagator p = propagators[i];
    uint64_t legs = p.legs & 1 ? p.legs ^ ((1U << s->legs) - 1) : p.legs;
    uint64_t key = legs << 32 | (uint64_t)llabs(p.pdg);
    int at = i;
    for (; at > 0 && result.propagators[at - 1] > key; at--)
      result.propagators[at] = result.propagators[at - 1];
    result.propagators[at] = key;
  }
  return result;
}

/* What madevent tells apart. It takes a Z or a Higgs boson in the t channel for a photon. */
static signature sign_loosely(const recursion *r, const diagram *d, size_t index) {
  enum { PHOTON = 22, Z = 23, HIGGS = 25 };
  const skeleton *s = r->feynman->skeleton;
  fpe_me_propagator lines[FPE_ME_MAX_LEGS] = {0};
  diagram_list_propagators(r, d, lines);
  for (fpe_me_propagator *x = lines; x < lines + s->legs - 3; x++) {
    bool is_t_channel = s->incoming == 2 && __builtin_parity(x->legs & 3);
    bool is_photon = is_t_channel && (x->pdg == Z || x->pdg == HIGGS);
    x->pdg = model_first_alike(s->model, is_photon ? PHOTON : x->pdg);
  }
  return diagram_sign(s, lines, index);
}

static uint64_t pair_of(const diagram *d) {
  return (uint64_t)d->source << TREE_BITS | (uint64_t)d->current;
}

/* Diagrams that look alike become one, whose weight is the square of their sum. */
static diagram_list share_channels(recursion *r, const diagram_list *all) {
  graph *g = r->feynman->graph;
  signature *signs = pool_take(g->pool, all->count, sizeof *signs);
  for (size_t i = 0; i < all->count; i++)
    signs[i] = sign_loosely(r, &all->items[i], i);
  qsort(signs, all->count, sizeof *signs, signatures_compare);
  diagram_list shared = {0};
  map channels = {0}; /* of the diagrams that are not alone */
  for (size_t i = 0; i < all->count; i++) {
    bool is_first = i == 0 || signatures_compare(&signs[i - 1], &signs[i]) != 0;
    if (is_first)
      LIST_ADD(g->pool, shared, all->items[signs[i].diagram]);
    for (size_t k = i - 1; !is_first && k <= i; k++)
      map_put(g->pool, &channels, pair_of(&all->items[signs[k].diagram]),
              (int32_t)shared.count - 1);
  }
  if (shared.count == all->count)
    return *all;

  keyed_term_list terms = {0};
  for (size_t i = 0; i < r->feynman->skeleton->cuts.count; i++) {
    keyed_term_list own = recursion_contract(r, r->feynman->skeleton->cuts.items[i], BY_DIAGRAM);
    for (size_t k = 0; k < own.count; k++) {
      keyed_term t = own.items[k];
      int32_t channel = map_get(&channels, t.key >> PAIR_SECTOR_BITS);
      if (channel != MAP_ABSENT)
        LIST_ADD(g->pool, terms,
                 (keyed_term){(uint64_t)channel << PAIR_SECTOR_BITS | pair_sector(t.key), t.term});
    }
    pool_return(g->pool, own.items);
  }
  for (size_t i = 0; i < shared.count; i++)
    if (map_get(&channels, pair_of(&shared.items[i])) != MAP_ABSENT)
      shared.items[i].weight = zero_value; /* if they cancel */
  keyed_value_list squares = sum_squares(g, &terms);
  for (size_t i = 0; i < squares.count; i++)
    shared.items[squares.items[i].key >> PAIR_SECTOR_BITS].weight = squares.items[i].value;
  return shared;
}

diagram_list diagrams_build(recursion *r) {
  const skeleton *s = r->feynman->skeleton;
  diagram_list diagrams = {0};
  splitter cores = {r->feynman->graph, .keeps_real_scalars = r->method == SUM_BETWEEN_POLES};
  for (size_t i = 0; i < s->cuts.count; i++)
    if (r->method == FINISH_DIAGRAMS)
      add_squares(r, s->cuts.items[i], &diagrams);
    else
      add_traces(r, &cores, s->cuts.items[i], &diagrams);
  return s->model->has_shared_channels && diagrams.count ? share_channels(r, &diagrams) : diagrams;
}

static fpe_me_propagator *write_propagators(const recursion *r, int32_t index,
                                            fpe_me_propagator *out) {
  const tree *t = &r->trees.items[index];
  if (!t->rule)
    return out;
  out = write_propagators(r, t->children[1], write_propagators(r, t->children[0], out));
  if (!t->branch->is_source)
    *out++ = (fpe_me_propagator){t->branch->legs,
                                 r->feynman->skeleton->model->particles[t->branch->particle].pdg};
  return out;
}

void diagram_list_propagators(const recursion *r, const diagram *d, fpe_me_propagator *out) {
  write_propagators(r, d->source, write_propagators(r, d->current, out));
}

/* Adds the flows that a vertex makes of two, but for its terms in 1 / N. */
static size_t add_vertex_flows(const rule *r, const flow inputs[2], flow out[DIAGRAM_MAX_FLOWS],
                               size_t count) {
  for (const vertex_term *t = r->vertex->terms; t < r->vertex->terms + r->vertex->term_count; t++)
    for (const colour_term *c = t->colour->terms; c < t->colour->terms + t->colour->count; c++) {
      int loops;
      flow made = structures_fuse_flows(r, c, inputs, &loops);
      size_t known = 0;
      while (known < count && out[known] != made)
        known++;
      if (known == count && c->power >= 0 && count < DIAGRAM_MAX_FLOWS)
        out[count++] = made;
    }
  return count;
}

static size_t tree_flows(const recursion *r, int32_t index, flow out[DIAGRAM_MAX_FLOWS]) {
  const tree *t = &r->trees.items[index];
  if (!t->rule) {
    *out = flow_of_leg(&r->feynman->skeleton->colour, __builtin_ctz(t->branch->legs));
    return 1;
  }
  flow xs[DIAGRAM_MAX_FLOWS], ys[DIAGRAM_MAX_FLOWS];
  size_t x_count = tree_flows(r, t->children[0], xs), y_count = tree_flows(r, t->children[1], ys);
  size_t count = 0;
  for (size_t i = 0; i < x_count; i++)
    for (size_t j = 0; j < y_count; j++)
      count = add_vertex_flows(t->rule, (const flow[]){xs[i], ys[j]}, out, count);
  return count;
}

size_t diagram_list_flows(const recursion *r, const diagram *d, flow out[DIAGRAM_MAX_FLOWS]) {
  flow xs[DIAGRAM_MAX_FLOWS], ys[DIAGRAM_MAX_FLOWS];
  size_t x_count = tree_flows(r, d->current, xs), y_count = tree_flows(r, d->source, ys), count = 0;
  for (size_t i = 0; i < x_count; i++)
    for (size_t j = 0; j < y_count && count < DIAGRAM_MAX_FLOWS; j++)
      out[count++] = flow_close(flow_join(xs[i], ys[j]));
  return count;
}
