#include "matrix_elements/plan/mirror.h"

#include "matrix_elements/plan/images.h"

#include <math.h>

/* ---- Panels ---- */

typedef struct mirror {
  graph *graph;
  const columns *plain;
  rebuilder images, slices;
  value (*parts)[2]; /* [flow][sector]: P and Q */
  map scalar_parts;
} mirror;

static value scalar_part(mirror *m, node_id id, unsigned part) {
  const uint64_t key = (uint64_t)id << 1 | part;
  if (map_get(&m->scalar_parts, key) == MAP_ABSENT) {
    const node n = *graph_node(m->graph, id);
    const value whole = {n.terms ? id : n.owner, 1};
    map_put(m->graph->pool, &m->scalar_parts, key,
            graph_part(m->graph, whole, n.offset + part, SHAPE_SCALAR, 1, 0).node);
  }
  return (value){map_get(&m->scalar_parts, key), 1};
}

static value amplitude_part(mirror *m, value v, unsigned part) {
  graph *g = m->graph;
  if (v.node == NO_NODE)
    return v;
  const node n = *graph_node(g, v.node);
  term *terms = pool_take(g->pool, n.term_count, sizeof *terms);
  size_t count = 0;
  for (const term *t = n.terms; t != n.terms + n.term_count; t++)
    if (t->kernel == KERNEL_COMPLEX_SCALE_SCALAR && graph_node(g, t->operands[0])->legs == 0)
      terms[count++] = term_scale(g, scalar_part(m, t->operands[0], part),
                                  (value){t->operands[1], t->coefficient});
    else if (part == 0)
      terms[count++] = *t;
  const value sum = graph_sum(g, terms, count);
  pool_return(g->pool, terms);
  return (value){sum.node, sum.factor * v.factor};
}

/* The ratio of one sector's image to another sector, or 0 unless all rows have the same. */
static double ratio_of(mirror *m, size_t sector, size_t other) {
  const double rounding = 1e-13;
  double ratio = 0;
  for (size_t i = 0; i < 2 * m->plain->row_count; i++) {
    const size_t row = i / 2 * m->plain->panel_count;
    const value image = rebuilt(&m->images, m->parts[row + sector][i % 2]);
    const value wanted = m->parts[row + other][i % 2];
    if (m->images.has_failed || image.node != wanted.node)
      return 0;
    if (wanted.node == NO_NODE)
      continue;
    if (fabs(image.factor) > 1e100 * fabs(wanted.factor) || wanted.factor == 0)
      return 0;
    const double found = fpe_safe_div(image.factor, wanted.factor, 0);
    if (found == 0 || (ratio != 0 && fabs(found - ratio) > rounding * fabs(ratio)))
      return 0;
    ratio = found;
  }
  return ratio;
}

/* A sector that is computed, and the one whose amplitudes are `ratio` times its image. */
typedef struct pairing {
  size_t kept, other;
  double ratio;
} pairing;
typedef LIST(pairing) pairing_list;

/* Empty unless every sector has an image. Of two, the larger is kept. */
static pairing_list sectors_pair(mirror *m, const amplitudes *a, unsigned flipped,
                                 bool has_halves) {
  pairing_list pairs = {0};
  for (size_t i = 0; i < a->sectors.count; i++) {
    size_t k = 0;
    while (k < a->sectors.count && a->sectors.items[k] != (a->sectors.items[i] ^ flipped))
      k++;
    if (k < i)
      continue;
    const double ratio = k < a->sectors.count ? fabs(ratio_of(m, k, i)) : 0;
    const bool is_unit = fabs(ratio - 1) < 1e-13;
    if (ratio < 1e-100 || (!is_unit && (has_halves || k == i)))
      return (pairing_list){0};
    LIST_ADD(m->graph->pool, pairs,
             is_unit     ? (pairing){i, k, 1}
             : ratio < 1 ? (pairing){i, k, ratio}
                         : (pairing){k, i, fpe_safe_div(1, ratio, 0)});
  }
  return pairs;
}

/* Without a massless fermion, half the states of one leg are dropped. Returns it, or -1. */
static int pivot_find(const mirror *m, const skeleton *s, bool has_halves) {
  const graph *g = m->graph;
  if (s->fermions)
    return 31 - __builtin_clz(s->fermions);
  for (size_t i = 0; i < m->plain->row_count; i++)
    if (has_halves || graph_is_complex(g, m->plain->panels[i]))
      return -1;
  int leg = g->legs - 1;
  while (leg > 0 && g->radix[leg] == 1)
    leg--;
  return g->radix[leg] == 2 ? leg : -1;
}

/* The pair's weights are in one panel, which is scaled so that its norm is theirs. */
static void panel_add(mirror *m, pairing pair, size_t panel, int pivot, columns *out) {
  const graph *g = m->graph;
  const size_t sectors = m->plain->panel_count, halves = 1 + out->has_halves;
  const double share = 1 / (1 + pair.ratio * pair.ratio);
  for (size_t row = 0; row < out->row_count; row++)
    for (size_t half = 0; half < halves; half++) {
      value v = m->parts[row * sectors + pair.kept][half];
      v = m->slices.sliced ? rebuilt(&m->slices, v) : v;
      v.factor *= sqrt(1 + pair.ratio * pair.ratio);
      out->panels[row * out->panel_count + half * out->panel_count / 2 + panel] = v;
    }
  const unsigned states = graph_states(g, out->legs), all = graph_states(g, m->plain->legs);
  const unsigned stride = pivot < 0 ? states : graph_states(g, out->legs >> pivot << pivot);
  for (unsigned i = 0; i < states; i++) {
    const unsigned state = i / stride * 2 * stride + i % stride + (out->real_leg != 0);
    const column_use *uses = m->plain->uses[0];
    const size_t column = panel * states + i;
    out->uses[0][column + (out->has_halves ? out->count / 2 : 0)] =
        (column_use){uses[pair.kept * all + state].helicity, share};
    out->uses[!out->has_halves][column] = (column_use){
        uses[pair.other * all + all - 1 - state].helicity, share * pair.ratio * pair.ratio};
  }
}

/* ---- Channels ---- */

/* The norm of a core, from the nodes that the panels have. */
static value norm_halve(mirror *m, node_id norm, const map *kept) {
  graph *g = m->graph;
  const value core = {graph_node(g, norm)->terms->operands[0], 1};
  if (!m->slices.sliced && map_get(kept, (uint64_t)core.node) != MAP_ABSENT)
    return (value){norm, 1};
  value image = rebuilt(&m->images, core);
  if (m->images.has_failed || image.node == NO_NODE ||
      (m->slices.sliced ? image.node != core.node
                        : map_get(kept, (uint64_t)image.node) == MAP_ABSENT))
    return (value){norm, 1};
  image = m->slices.sliced ? rebuilt(&m->slices, image) : image;
  const value halved = graph_value(g, term_norm(g, image));
  return (value){halved.node, halved.factor * (m->slices.sliced ? 2 : 1)};
}

static bool is_norm_of_core(const graph *g, node_id id) {
  const node *n = graph_node(g, id);
  return n->term_count == 1 &&
         (n->terms->kernel == KERNEL_COMPLEX_NORM || n->terms->kernel == KERNEL_ROW_NORM) &&
         graph_node(g, n->terms->operands[0])->legs == (1U << g->legs) - 1;
}

static void weights_halve(mirror *m, const columns *c, numbering *n) {
  graph *g = m->graph;
  map kept = {0};
  for (const value *v = c->panels; v != c->panels + c->row_count * c->panel_count; v++)
    for (size_t i = 0; v->node != NO_NODE && i < graph_node(g, v->node)->term_count; i++)
      map_put(g->pool, &kept, (uint64_t)graph_node(g, v->node)->terms[i].operands[1], 0);
  for (value *weight = n->weights; weight != n->weights + n->channel_count; weight++) {
    if (weight->node == NO_NODE)
      continue;
    const node old = *graph_node(g, weight->node);
    term *terms = pool_take(g->pool, old.term_count, sizeof *terms);
    for (size_t i = 0; i < old.term_count; i++) {
      value x[2];
      for (int k = 0; k < 2; k++) {
        const node_id id = old.terms[i].operands[k];
        x[k] = is_norm_of_core(g, id) ? norm_halve(m, id, &kept) : (value){id, 1};
      }
      terms[i] = term_remade(g, &old.terms[i], x[0], x[1]);
    }
    const value sum = graph_sum(g, terms, old.term_count);
    *weight = (value){sum.node, sum.factor * weight->factor};
    pool_return(g->pool, terms);
  }
}

/* ---- Columns ---- */

/* A polarised leg has no image, and rows that interfere are not squared alone. */
static bool has_images(const skeleton *s) {
  for (int leg = 0; leg < s->legs; leg++)
    if (skeleton_is_polarised(s, leg))
      return false;
  return !s->interferes;
}

static unsigned massless_fermions(const recursion *r) {
  const skeleton *s = r->feynman->skeleton;
  unsigned legs = 0;
  for (int leg = 0; leg < s->legs; leg++)
    legs |= (s->fermions >> leg & (r->feynman->graph->radix[leg] == 1)) << leg;
  return legs;
}

void mirror_reflect(recursion *r, const amplitudes *a, numbering *n, columns *c) {
  const skeleton *s = r->feynman->skeleton;
  graph *g = r->feynman->graph;
  /* A quark is best, since the costly currents are on its line. */
  const unsigned massless = massless_fermions(r);
  const unsigned quarks = massless & (s->colour.colour | s->colour.anticolour);
  const unsigned pivot = quarks ? quarks & -quarks : massless & -massless;
  if (!pivot || !has_images(s))
    return;
  mirror m = {g, c, .images = images_start(r)};
  m.images.conjugates_widths = true;
  const size_t count = c->row_count * c->panel_count;
  value *panels = pool_copy(g->pool, c->panels, count, sizeof *panels);
  for (size_t i = 0; i < count; i++)
    if (a->sectors.items[i % c->panel_count] & pivot)
      panels[i] = rebuilt(&m.images, panels[i]);
  if (m.images.has_failed)
    return;

  c->panels = panels;
  const unsigned states = graph_states(g, c->legs);
  const column_use *plain = pool_copy(g->pool, c->uses[0], c->count, sizeof *plain);
  for (unsigned i = 0; i < c->count; i++)
    if (a->sectors.items[i / states] & pivot)
      c->uses[0][i] = plain[i - i % states + (states - 1 - i % states)];
  if (r->method == FINISH_DIAGRAMS)
    weights_halve(&m, c, n);
}

void mirror_halve(recursion *r, const amplitudes *a, numbering *n, columns *c) {
  const skeleton *s = r->feynman->skeleton;
  graph *g = r->feynman->graph;
  if (!has_images(s))
    return;
  const unsigned massless = massless_fermions(r);
  mirror m = {g, c, images_start(r), .slices.graph = g};
  columns halved = {.row_count = c->row_count, .legs = c->legs};
  m.parts = pool_take(g->pool, c->row_count * c->panel_count, sizeof *m.parts);
  for (size_t i = 0; i < c->row_count * c->panel_count; i++) {
    const bool has_cores = r->method != SUM_CURRENTS;
    m.parts[i][0] = has_cores ? amplitude_part(&m, c->panels[i], 0) : c->panels[i];
    m.parts[i][1] = has_cores ? amplitude_part(&m, c->panels[i], 1) : zero_value;
    halved.has_halves |= m.parts[i][1].node != NO_NODE;
  }
  const int pivot = massless ? -1 : pivot_find(&m, s, halved.has_halves);
  const pairing_list pairs =
      massless || pivot >= 0 ? sectors_pair(&m, a, massless, halved.has_halves) : (pairing_list){0};
  if (pairs.count == 0)
    return;

  if (pivot >= 0) {
    halved.legs &= ~(1U << pivot);
    *(s->fermions ? &m.slices.sliced : &halved.real_leg) = 1U << pivot;
  }
  halved.panel_count = pairs.count << halved.has_halves;
  halved.count = graph_states(g, halved.legs) * (unsigned)halved.panel_count;
  halved.use_count = 2 - halved.has_halves;
  halved.panels = pool_take(g->pool, halved.row_count * halved.panel_count, sizeof(value));
  for (int i = 0; i < halved.use_count; i++)
    halved.uses[i] = pool_take(g->pool, halved.count, sizeof(column_use));
  for (size_t i = 0; i < pairs.count; i++)
    panel_add(&m, pairs.items[i], i, pivot, &halved);
  if (r->method == FINISH_DIAGRAMS)
    weights_halve(&m, &halved, n);
  *c = halved;
}
