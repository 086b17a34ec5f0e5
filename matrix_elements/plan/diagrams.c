#include "matrix_elements/plan/diagrams.h"

#include "matrix_elements/plan/structures.h"

#include <stdlib.h>
#include <string.h>

/* A density matrix in parts. A vector has a real and an imaginary one; a fermion has left-left,
 * right-right and left-right; a scalar has one number. */
enum { DENSITY_PARTS = 3 };

typedef struct side {
  int32_t tree;
  value parts[DENSITY_PARTS];
} side;

typedef LIST(side) side_list;

/* One field's terms, keyed by part. `left` is the other chirality in its sector, if any. */
static void add_density_terms(graph *g, spin s, const field *f, const field *left,
                              keyed_term_list *out) {
  static const kernel kernels[] = {[SPIN_SCALAR] = KERNEL_NORM,
                                   [SPIN_FERMION] = KERNEL_DENSITY_SPINOR,
                                   [SPIN_VECTOR] = KERNEL_DENSITY_REAL};
  value v = f->value;
  LIST_ADD(g->pool, *out, (keyed_term){f->chirality, term_over_states(g, kernels[s], v, v)});
  if (s == SPIN_VECTOR && graph_is_complex(g, v))
    LIST_ADD(g->pool, *out, (keyed_term){1, term_over_states(g, KERNEL_DENSITY_IMAGINARY, v, v)});
  if (left)
    LIST_ADD(g->pool, *out,
             (keyed_term){2, term_over_states(g, KERNEL_DENSITY_CROSS, left->value, v)});
}

/* The density matrix of each tree of one of a cut's branches. */
static side_list list_sides(recursion *r, cut c, const branch *b) {
  graph *g = r->feynman->graph;
  spin s = r->feynman->skeleton->model->particles[b->particle].spin;
  const component_list *components = recursion_expand(r, b, BY_DIAGRAM);
  side_list sides = {0};
  for (size_t i = 0; i < components->count;) {
    uint64_t tag = components->items[i].tag;
    keyed_term_list terms = {0};
    field previous = {0};
    for (size_t first = i; i < components->count && components->items[i].tag == tag; i++) {
      const component *x = &components->items[i];
      field f = b->is_source ? x->field : recursion_couple(r, c, x->field, BY_DIAGRAM);
      add_density_terms(g, s, &f, i > first && x[-1].sector == x->sector ? &previous : NULL,
                        &terms);
      previous = f;
    }
    side next = {(int32_t)tag, {zero_value, zero_value, zero_value}};
    keyed_value_list sums = sum_by_key(g, &terms);
    for (size_t part = 0; part < sums.count; part++)
      next.parts[sums.items[part].key] = sums.items[part].value;
    pool_return(g->pool, sums.items);
    LIST_ADD(g->pool, sides, next);
  }
  return sides;
}

static value trace(graph *g, spin s, const side *a, const side *b) {
  if (s == SPIN_SCALAR)
    return graph_value(g, term_scale(g, a->parts[0], b->parts[0]));
  static const kernel vector[DENSITY_PARTS] = {KERNEL_TRACE_REAL, KERNEL_TRACE_IMAGINARY};
  static const kernel fermion[DENSITY_PARTS] = {KERNEL_TRACE_SPINOR, KERNEL_TRACE_SPINOR,
                                                KERNEL_TRACE_CROSS};
  term terms[DENSITY_PARTS];
  for (int part = 0; part < DENSITY_PARTS; part++)
    terms[part] = term_over_states(g, (s == SPIN_VECTOR ? vector : fermion)[part], a->parts[part],
                                   b->parts[part]);
  return graph_sum(g, terms, DENSITY_PARTS);
}

static void add_traces(recursion *r, cut c, diagram_list *out) {
  graph *g = r->feynman->graph;
  spin exchanged = r->feynman->skeleton->model->particles[c.current->particle].spin;
  side_list currents = list_sides(r, c, c.current), sources = list_sides(r, c, c.source);
  for (size_t j = 0; j < sources.count; j++)
    for (size_t i = 0; i < currents.count; i++) {
      const side *current = &currents.items[i], *source = &sources.items[j];
      LIST_ADD(g->pool, *out,
               (diagram){current->tree, source->tree, trace(g, exchanged, current, source)});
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
  fpe_me_propagator lines[FPE_ME_MAX_LEGS];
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
  for (size_t i = 0; i < s->cuts.count; i++)
    (r->method == SUM_CURRENTS ? add_traces : add_squares)(r, s->cuts.items[i], &diagrams);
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
