#include "matrix_elements/plan/numbering.h"

#include "matrix_elements/plan/plan.h"

#include <stdlib.h>
#include <string.h>

/* ---- Helicities ---- */

/* The helicity at a position in the order -1, (0,) +1. */
static int helicity_at(int position, int states) {
  return states == 1 ? 0 : states == 2 ? 2 * position - 1 : position - 1;
}

/* MadGraph's table: the last leg runs fastest, and descends if it is an outgoing antiparticle or an
 * incoming particle that is not its own antiparticle. A polarised leg runs as it is written. */
static void write_default_helicities(const skeleton *s, numbering *n) {
  for (size_t row = 0; row < n->helicity_count; row++) {
    int rest = (int)row;
    for (int leg = s->legs - 1; leg >= 0; leg--) {
      const particle *p = skeleton_leg(s, leg);
      const polarisation *written = &s->reaction->polarisations[leg];
      int states = skeleton_states(s, leg), helicity = helicity_at(rest % states, states);
      bool descends = p->pdg > 0 && p->antiparticle != s->particles[leg];
      n->helicities[row * s->legs + leg] =
          (int8_t)(written->count ? written->helicities[rest % states]
                   : descends     ? -helicity
                                  : helicity);
      rest /= states;
    }
  }
}

/* The helicity of a leg's state in a node. */
static int state_helicity(const skeleton *s, int leg, int state) {
  if (skeleton_is_polarised(s, leg))
    return s->reaction->polarisations[leg].helicities[state];
  return helicity_at(state, skeleton_states(s, leg)) * (leg < s->incoming ? 1 : -1);
}

/* Where a row of helicities is among the amplitudes. Fails if a leg has no such helicity. */
static bool locate_row(const graph *g, const skeleton *s, const int8_t *row, unsigned *sector,
                       unsigned *state) {
  *sector = *state = 0;
  for (int leg = 0; leg < s->legs; leg++) {
    int position = 0;
    while (state_helicity(s, leg, position) != row[leg])
      if (++position == skeleton_states(s, leg))
        return false;
    if (s->fermions >> leg & 1 && skeleton_leg(s, leg)->mass == 0)
      *sector |= (unsigned)((row[leg] > 0) == (leg < s->incoming)) << leg;
    else
      *state = *state * g->radix[leg] + (unsigned)position;
  }
  return true;
}

static void number_helicities(const recursion *r, const amplitudes *a,
                              const fpe_me_numbering *given, numbering *n) {
  const skeleton *s = r->feynman->skeleton;
  const graph *g = r->feynman->graph;
  size_t legs = (size_t)s->legs, states = graph_states(g, (1U << legs) - 1);
  n->helicity_count = 1;
  for (int leg = 0; leg < s->legs; leg++)
    n->helicity_count *= (size_t)skeleton_states(s, leg);
  if (given->helicities && given->helicity_count != n->helicity_count)
    pool_fail(g->pool, FPE_ME_BAD_ARGUMENT, "the helicity table has %zu rows, and the process %zu",
              given->helicity_count, n->helicity_count);
  n->helicities = pool_take(g->pool, n->helicity_count, legs);
  if (given->helicities)
    memcpy(n->helicities, given->helicities, n->helicity_count * legs);
  else
    write_default_helicities(s, n);

  map rows = {0};
  for (size_t row = 0; row < n->helicity_count; row++) {
    unsigned sector, state;
    if (!locate_row(g, s, &n->helicities[row * legs], &sector, &state) ||
        map_get(&rows, sector * states + state) != MAP_ABSENT)
      pool_fail(g->pool, FPE_ME_BAD_ARGUMENT,
                "row %zu of the helicity table is repeated, or not one of this process", row + 1);
    map_put(g->pool, &rows, sector * states + state, (int32_t)row);
  }
  n->rows = pool_take(g->pool, a->sectors.count * states, sizeof *n->rows);
  for (size_t i = 0; i < a->sectors.count * states; i++)
    n->rows[i] = map_get(&rows, a->sectors.items[i / states] * states + i % states);
}

/* ---- Flows ---- */

/* Returns each flow's index. */
static map number_flows(const recursion *r, const amplitudes *a, const fpe_me_numbering *given,
                        numbering *n) {
  const colour_legs *legs = &r->feynman->skeleton->colour;
  pool *p = r->feynman->graph->pool;
  size_t row = 2 * (size_t)legs->legs;
  n->flow_count = given->flows ? given->flow_count : a->flows.count;
  if ((double)n->flow_count > (legs->has_traces ? PLAN_MAX_FLOWS : flow_count_possible(legs)))
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "the table has %zu colour flows, and the process %zu",
              n->flow_count, a->flows.count);
  n->flows = pool_take(p, n->flow_count, sizeof *n->flows);
  n->tags = pool_take(p, n->flow_count * row, sizeof *n->tags);
  map indices = {0};
  for (size_t i = 0; i < n->flow_count; i++) {
    int32_t *tags = &n->tags[i * row];
    if (given->flows)
      memcpy(tags, &given->flows[i * row], row * sizeof *tags);
    else
      flow_write_tags(legs, a->flows.items[i], tags);
    if (!flow_read_tags(legs, tags, &n->flows[i]) || map_get(&indices, n->flows[i]) != MAP_ABSENT)
      pool_fail(p, FPE_ME_BAD_ARGUMENT, "colour flow %zu is repeated, or not one of this process",
                i + 1);
    map_put(p, &indices, n->flows[i], (int32_t)i);
  }
  for (size_t i = 0; i < a->flows.count; i++)
    if (map_get(&indices, a->flows.items[i]) == MAP_ABSENT)
      pool_fail(p, FPE_ME_BAD_ARGUMENT, "the table lacks one of the process's %zu colour flows",
                a->flows.count);
  return indices;
}

/* ---- Channels ---- */

/* The diagram behind each channel. Puts the caller's propagators in place of ours. */
static size_t *match_channels(const recursion *r, const fpe_me_numbering *given, numbering *n) {
  const skeleton *s = r->feynman->skeleton;
  pool *p = r->feynman->graph->pool;
  size_t count = n->channel_count, row = (size_t)s->legs - 3;
  if (given->channels && given->channel_count != count)
    pool_fail(p, FPE_ME_BAD_ARGUMENT,
              "the table has %zu channels, and the process %zu diagrams of three-point vertices",
              given->channel_count, count);
  size_t *diagrams = pool_take(p, count, sizeof *diagrams);
  for (size_t i = 0; i < count; i++)
    diagrams[i] = i;
  if (!given->channels)
    return diagrams;

  signature *known = pool_take(p, count, sizeof *known);
  for (size_t i = 0; i < count; i++)
    known[i] = diagram_sign(s, &n->propagators[i * row], i);
  qsort(known, count, sizeof *known, signatures_compare);
  for (size_t i = 1; i < count; i++)
    if (signatures_compare(&known[i - 1], &known[i]) == 0)
      pool_fail(p, FPE_ME_UNSUPPORTED,
                "a table cannot name the channels: some diagrams differ only in their couplings");
  memcpy(n->propagators, given->channels, count * row * sizeof *n->propagators);
  for (size_t i = 0; i < count; i++) {
    signature wanted = diagram_sign(s, &n->propagators[i * row], i);
    signature *found = bsearch(&wanted, known, count, sizeof *known, signatures_compare);
    if (!found || found->diagram == SIZE_MAX)
      pool_fail(p, FPE_ME_BAD_ARGUMENT, "channel %zu is repeated, or not a diagram of this process",
                i + 1);
    diagrams[i] = found->diagram;
    found->diagram = SIZE_MAX;
  }
  pool_return(p, known);
  return diagrams;
}

static void allow_leading_flows(const recursion *r, const diagram *d, const map *indices,
                                uint8_t *allowed) {
  flow flows[DIAGRAM_MAX_FLOWS];
  size_t count = diagram_list_flows(r, d, flows);
  for (size_t i = 0; i < count; i++) {
    int32_t index = map_get(indices, flows[i]);
    if (index != MAP_ABSENT)
      allowed[index] = 1;
  }
}

/* If no diagram has any weight, the channels share alike what larger vertices give. */
static void weigh_alike_if_empty(graph *g, numbering *n) {
  for (size_t i = 0; i < n->channel_count; i++)
    if (n->weights[i].node != NO_NODE)
      return;
  const value one = graph_constant(g, 1);
  for (size_t i = 0; i < n->channel_count; i++)
    n->weights[i] = graph_value(g, term_scale(g, one, one));
}

numbering numbering_build(const recursion *r, const amplitudes *a, const diagram_list *diagrams,
                          const fpe_me_numbering *given) {
  pool *p = r->feynman->graph->pool;
  numbering n = {.channel_count = diagrams->count};
  number_helicities(r, a, given, &n);
  map flow_indices = number_flows(r, a, given, &n);
  n.allowed = memset(pool_take(p, 1 + n.channel_count, n.flow_count), 1, n.flow_count);
  if (n.channel_count == 0)
    return n;

  size_t row = (size_t)r->feynman->skeleton->legs - 3;
  n.propagators = pool_take(p, n.channel_count * row, sizeof *n.propagators);
  n.weights = pool_take(p, n.channel_count, sizeof *n.weights);
  n.order = pool_take(p, n.channel_count, sizeof *n.order);
  for (size_t i = 0; i < n.channel_count; i++)
    diagram_list_propagators(r, &diagrams->items[i], &n.propagators[i * row]);
  const size_t *matches = match_channels(r, given, &n);
  for (size_t i = 0; i < n.channel_count; i++) {
    const diagram *d = &diagrams->items[matches[i]];
    uint8_t *allowed = &n.allowed[(1 + i) * n.flow_count];
    bool vanishes =
        d->weight.node == NO_NODE || graph_node(r->feynman->graph, d->weight.node)->vanishes;
    n.weights[i] = vanishes ? zero_value : d->weight;
    n.order[matches[i]] = i;
    if (!given->allowed_flows)
      allow_leading_flows(r, d, &flow_indices, allowed);
    for (size_t f = 0; given->allowed_flows && f < n.flow_count; f++)
      allowed[f] = given->allowed_flows[i * n.flow_count + f] != 0;
  }
  weigh_alike_if_empty(r->feynman->graph, &n);
  return n;
}
