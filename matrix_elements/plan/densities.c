#include "matrix_elements/plan/densities.h"

enum { FEW_STATES = 4 /* with fewer, no other way is cheaper than their sum */ };
enum { REAL_PART, IMAGINARY_PART, CROSS_PART = 2 };

static void term_add(graph *g, keyed_term_list *out, uint64_t part, kernel k, value a, value b) {
  LIST_ADD(g->pool, *out, (keyed_term){part, term_over_states(g, k, a, b)});
}

static density parts_sum(graph *g, keyed_term_list *terms) {
  density d = {{zero_value, zero_value, zero_value}, zero_value};
  const keyed_value_list sums = sum_by_key(g, terms);
  for (size_t i = 0; i < sums.count; i++)
    d.parts[sums.items[i].key] = sums.items[i].value;
  pool_return(g->pool, sums.items);
  return d;
}

/* ---- From states ---- */

static void states_add(graph *g, spin s, const value *x, keyed_term_list *out) {
  static const kernel kernels[] = {[SPIN_SCALAR] = KERNEL_NORM,
                                   [SPIN_FERMION] = KERNEL_DENSITY_SPINOR,
                                   [SPIN_VECTOR] = KERNEL_DENSITY_REAL};
  for (chirality c = LEFT; c <= RIGHT; c++)
    term_add(g, out, c, kernels[s], x[c], x[c]);
  if (s == SPIN_VECTOR && graph_is_complex(g, x[LEFT]))
    term_add(g, out, IMAGINARY_PART, KERNEL_DENSITY_IMAGINARY, x[LEFT], x[LEFT]);
  term_add(g, out, CROSS_PART, KERNEL_DENSITY_CROSS, x[LEFT], x[RIGHT]);
}

static density states_density(graph *g, spin s, value left, value right) {
  keyed_term_list terms = {0};
  states_add(g, s, (const value[]){left, right}, &terms);
  return parts_sum(g, &terms);
}

/* ---- From the last vertex ----
 *
 * A source has the most states, and one that is a vector slashed into a fermion needs none of them.
 * Going further in, past a propagator, would square its cancellations and so lose digits. */

static const term *slash_of(const graph *g, value v) {
  const node *n = graph_node(g, v.node);
  return n->term_count == 1 && KERNEL_IS_SLASH(n->terms->kernel) ? n->terms : NULL;
}

static bool last_vertex_add(graph *g, const value *x, keyed_term_list *out) {
  value vector = zero_value, inputs[2] = {zero_value, zero_value};
  for (chirality c = LEFT; c <= RIGHT; c++) {
    if (x[c].node == NO_NODE)
      continue;
    const term *t = slash_of(g, x[c]);
    if (!t || graph_states(g, graph_node(g, x[c].node)->legs) < FEW_STATES ||
        (vector.node != NO_NODE && (vector.node != t->operands[0] || graph_is_complex(g, vector))))
      return false;
    vector = (value){t->operands[0], 1};
    inputs[c == LEFT ? RIGHT : LEFT] = (value){t->operands[1], x[c].factor * t->coefficient};
  }
  const density v = states_density(g, SPIN_VECTOR, vector, zero_value);
  const density s = states_density(g, SPIN_FERMION, inputs[LEFT], inputs[RIGHT]);
  term_add(g, out, RIGHT, KERNEL_SLASHED_LEFT, v.parts[REAL_PART], s.parts[LEFT]);
  term_add(g, out, LEFT, KERNEL_SLASHED_RIGHT, v.parts[REAL_PART], s.parts[RIGHT]);
  term_add(g, out, RIGHT, KERNEL_TWISTED_LEFT, v.parts[IMAGINARY_PART], s.parts[LEFT]);
  term_add(g, out, LEFT, KERNEL_TWISTED_RIGHT, v.parts[IMAGINARY_PART], s.parts[RIGHT]);
  term_add(g, out, CROSS_PART, KERNEL_SLASHED_CROSS, v.parts[REAL_PART], s.parts[CROSS_PART]);
  return true;
}

/* A boson's widths make its current complex, and are cheaper to apply to its density. But a heavy
 * fermion's are in currents that the amplitudes have already. */
static bool is_better_without_widths(const graph *g, const skeleton *k, const branch *b) {
  for (int leg = 0; leg < k->legs; leg++)
    if ((b->legs & k->fermions) >> leg & 1 && g->radix[leg] > 1)
      return false;
  return !__builtin_parity(b->legs & k->fermions) && graph_states(g, b->legs) > FEW_STATES;
}

density density_of(splitter *cores, const skeleton *k, const branch *b, value (*sectors)[2],
                   size_t count) {
  graph *g = cores->graph;
  const spin s = k->model->particles[b->particle].spin;
  const value scalar = cores->keeps_real_scalars || is_better_without_widths(g, k, b)
                           ? factors_take_common(cores, *sectors, 2 * count)
                           : zero_value;
  keyed_term_list terms = {0};
  for (size_t i = 0; i < count; i++)
    if (s != SPIN_FERMION || !b->is_source || !last_vertex_add(g, sectors[i], &terms))
      states_add(g, s, sectors[i], &terms);
  density d = parts_sum(g, &terms);
  if (scalar.node != NO_NODE)
    d.scale = graph_value(g, term_norm(g, scalar));
  return d;
}

value density_trace(graph *g, spin s, const density *a, const density *b) {
  static const kernel vector[DENSITY_PARTS] = {KERNEL_TRACE_REAL, KERNEL_TRACE_IMAGINARY};
  static const kernel fermion[DENSITY_PARTS] = {KERNEL_TRACE_SPINOR, KERNEL_TRACE_SPINOR,
                                                KERNEL_TRACE_CROSS};
  term terms[DENSITY_PARTS];
  for (int part = 0; part < DENSITY_PARTS; part++)
    terms[part] = s == SPIN_SCALAR
                      ? term_scale(g, a->parts[part], b->parts[part])
                      : term_over_states(g, (s == SPIN_VECTOR ? vector : fermion)[part],
                                         a->parts[part], b->parts[part]);
  value trace = graph_sum(g, terms, DENSITY_PARTS);
  if (a->scale.node != NO_NODE)
    trace = graph_value(g, term_scale(g, a->scale, trace));
  return b->scale.node != NO_NODE ? graph_value(g, term_scale(g, b->scale, trace)) : trace;
}
