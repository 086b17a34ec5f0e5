#include "matrix_elements/plan/range.h"

#include <math.h>

/* The Euclidean length of one state is at most size * slack^slacks * wave_scale^waves. */
typedef struct bound {
  long double size;
  int slacks, waves;
} bound;

typedef struct survey {
  const graph *graph;
  bound *bounds;       /* [node] */
  LIST(bound) largest; /* with each pair of powers */
  map indices;         /* into that */
  int waves;           /* of an amplitude */
} survey;

/* Powers of two. */
static const struct limits {
  int range;      /* of the narrowest type, less a margin for partial results */
  int slack;      /* the most; past it, a denominator has too few digits left */
  int wave_shift; /* the most by which an amplitude may be scaled down */
  int scale;      /* GeV */
} limits[PRECISION_COUNT] = {
    [FPE_ME_DOUBLE] = {1020, 18, 0, 40},
    [FPE_ME_MIXED] = {124, 9, 52, 40},
    [FPE_ME_FLOAT] = {124, 7, 52, 40},
    [FPE_ME_EXTENDED] = {16000, 200, 0, 80},
};

enum { GS2_OVER_SLACK = 16 };

static void note(survey *s, bound b) {
  uint64_t key = (uint64_t)b.waves << 32 | (uint64_t)b.slacks;
  int32_t index = map_get(&s->indices, key);
  if (index == MAP_ABSENT) {
    map_put(s->graph->pool, &s->indices, key, (int32_t)s->largest.count);
    LIST_ADD(s->graph->pool, s->largest, b);
  } else if (b.size > s->largest.items[index].size) {
    s->largest.items[index] = b;
  }
}

static bound times(bound a, bound b) {
  return (bound){a.size * b.size, a.slacks + b.slacks, a.waves + b.waves};
}

static bound scaled(double factor, bound b) {
  return times((bound){fabs(factor), 0, 0}, b);
}

static bound plus(bound a, bound b) {
  return (bound){a.size + b.size, a.slacks > b.slacks ? a.slacks : b.slacks, b.waves};
}

/* See states.h for the guards behind these. */
static bound bound_state(const node *n) {
  switch (n->terms->kernel) {
  case KERNEL_MASSLESS_SPINORS:
    return (bound){3, 0, 1};
  case KERNEL_MASSIVE_SPINORS:
    return (bound){2, 1, 1};
  case KERNEL_MASSIVE_POLARISATIONS:
    return (bound){2 / n->mass, 1, 1};
  case KERNEL_REAL_DENOMINATOR:
  case KERNEL_COMPLEX_DENOMINATOR:
    return (bound){1, 2, 0};
  case KERNEL_SCALAR_STATE:
  case KERNEL_AXIS:
  case KERNEL_NUMBERS:
    return (bound){1, 0, 0};
  default:
    return (bound){1, 0, 1};
  }
}

static bound bound_term(survey *s, const term *t, double factor) {
  const bound a = s->bounds[t->operands[0]], b = s->bounds[t->operands[1]];
  double coefficient = factor * t->coefficient, growth = 1;
  note(s, (bound){fabs(coefficient), 0, 0});
  note(s, scaled(coefficient, a));
  switch (t->kernel) {
  case KERNEL_ADD:
    return plus(a, b);
  case KERNEL_COMBINE:
    return scaled(coefficient, a);
  case KERNEL_SLASH_LEFT:
  case KERNEL_SLASH_RIGHT:
  case KERNEL_COMPLEX_SLASH_LEFT:
  case KERNEL_COMPLEX_SLASH_RIGHT:
  case KERNEL_CURRENT:
  case KERNEL_WEDGE:
  case KERNEL_DUAL:
    growth = M_SQRT2;
    break;
  case KERNEL_SLASHED_LEFT:
  case KERNEL_SLASHED_RIGHT:
  case KERNEL_TWISTED_LEFT:
  case KERNEL_TWISTED_RIGHT:
  case KERNEL_SLASHED_CROSS:
    growth = 8;
    break;
  case KERNEL_TRIPLE:
    growth = 4 * (double)(s->bounds[t->operands[2]].size + s->bounds[t->operands[3]].size);
    break;
  default:
    if (kernel_traits_of(t->kernel)->kind == KIND_SUM) /* off-diagonal entries count twice */
      growth = 2.0 * graph_states(s->graph, graph_node(s->graph, t->operands[0])->legs);
  }
  note(s, scaled(growth, times(a, b)));
  return scaled(coefficient * growth, times(a, b));
}

static bound bound_sum(survey *s, value v) {
  bound sum = {0};
  const node *n = graph_node(s->graph, v.node);
  for (size_t i = 0; i < n->term_count; i++)
    sum = plus(sum, bound_term(s, &n->terms[i], v.factor));
  note(s, sum);
  return sum;
}

static bound bound_node(survey *s, node_id id) {
  const node *n = graph_node(s->graph, id);
  if (n->terms)
    return kernel_traits_of(n->terms->kernel)->kind == KIND_STATE ? bound_state(n)
                                                                  : bound_sum(s, (value){id, 1});
  if (s->graph->one.node != NO_NODE && id == s->graph->gs.node)
    return (bound){sqrt(GS2_OVER_SLACK), 1, 0};
  if (n->owner != NO_NODE)
    return s->bounds[n->owner];
  switch (n->offset) {
  case SLOT_UNIT:
    return (bound){1, 0, 0};
  case SLOT_INVERSE_UNIT2:
    return (bound){1, 2, 0};
  case SLOT_GS2:
    return (bound){GS2_OVER_SLACK, 1, 0};
  default: /* a momentum */
    return (bound){2, 0, 0};
  }
}

/* The colour matrix is normalised, so no entry exceeds 1 by much, and a weight is at most the
 * square of the sum of all amplitudes. Each rotation may double a square. */
static void survey_results(survey *s, const columns *c, const numbering *n) {
  bound amplitude = {0}, channels = {0};
  for (const value *v = c->panels; v != c->panels + c->row_count * c->panel_count; v++)
    if (v->node != NO_NODE)
      amplitude = plus(amplitude, bound_sum(s, *v));
  note(s, scaled(ldexp((double)n->helicity_count, s->graph->legs), times(amplitude, amplitude)));
  for (size_t i = 0; i < n->channel_count; i++)
    if (n->weights[i].node != NO_NODE)
      channels = plus(channels, bound_sum(s, n->weights[i]));
  note(s, channels);
}

static bool fits(const survey *s, int range, int slack, int wave_shift) {
  for (const bound *b = s->largest.items; b < s->largest.items + s->largest.count; b++)
    if (b->size > 0 && ilogbl(b->size) + 1 + b->slacks * slack - b->waves * wave_shift > range)
      return false;
  return true;
}

static guard choose_guard(const survey *s, const struct limits *l, const plan *p,
                          bool divides_by_unit, double normalisation) {
  int slack = l->slack, wave_shift = 0;
  while (slack > 0 && !fits(s, l->range, slack, s->waves ? l->wave_shift / s->waves : 0))
    slack--;
  while (slack > 0 && !fits(s, l->range, slack, wave_shift))
    wave_shift++;
  guard g = {.slack = ldexp(1, slack), .wave_scale = ldexp(1, -wave_shift)};
  g.max_scale = slack > 0 ? ldexp(1, l->scale) : 0;
  if (divides_by_unit)
    g.max_scale = fmin(g.max_scale, p->mass_unit * g.slack);
  g.max_gs = sqrt(GS2_OVER_SLACK * g.slack);
  g.value_factor = ldexp(normalisation, 2 * s->waves * wave_shift);
  return g;
}

void range_set_guards(const recursion *r, const columns *c, const numbering *n,
                      double normalisation, plan *out) {
  const graph *g = r->feynman->graph;
  survey *s = pool_take(g->pool, 1, sizeof *s);
  s->graph = g;
  for (int leg = 0; leg < g->legs; leg++)
    s->waves += skeleton_leg(r->feynman->skeleton, leg)->spin != SPIN_SCALAR;
  s->bounds = pool_take(g->pool, g->nodes.count, sizeof *s->bounds);
  for (node_id id = 0; id < (node_id)g->nodes.count; id++) {
    s->bounds[id] = bound_node(s, id);
    note(s, s->bounds[id]);
  }
  survey_results(s, c, n);
  for (int precision = 0; precision < PRECISION_COUNT; precision++)
    out->guards[precision] = choose_guard(s, &limits[precision], out,
                                          r->feynman->skeleton->divides_by_unit, normalisation);
}
