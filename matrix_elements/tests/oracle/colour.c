/* Colour as lines. With T^a T^a = (dd - dd / N) / 2 on each gluon propagator and
 * f^abc = -2i Tr([a, b] c), a diagram is a sum of ways to join the ends of its lines. */
#include <math.h>
#include <string.h>

#include "matrix_elements/tests/oracle/tree.h"

enum { END_LIMIT = 8 * FPE_ME_MAX_LEGS, NOWHERE = -1 };

/* Where a line meets a vertex, colour comes in at `in` and goes out at `in + 1`. Leg i has the
 * ends 2i and 2i + 1. */
typedef struct junction {
  int count; /* 2 for a propagator */
  int pdg[4], in[4];
  int term;
} junction;

typedef struct expansion {
  int legs, colours, end_count, junction_count;
  junction junctions[2 * FPE_ME_MAX_LEGS];
  int next[END_LIMIT];
  colour_term_taker *take;
  void *context;
} expansion;

static bool is_quark(int pdg) {
  return abs(pdg) <= 6;
}

/* `own` is the end at which the line towards the root meets this vertex. */
static void junctions_add(expansion *self, const tree *node, int own) {
  junction vertex = {.count = node->child_count + 1, .term = node->term};
  for (int i = 0; i < node->child_count; i++) {
    const tree *child = node->children[i];
    vertex.pdg[i] = child->pdg;
    vertex.in[i] = child->child_count ? self->end_count : 2 * __builtin_ctz(child->legs);
    if (child->child_count) {
      int below = self->end_count + 2;
      self->end_count += 4;
      self->junctions[self->junction_count++] =
          (junction){.count = 2, .pdg = {child->pdg}, .in = {below, vertex.in[i]}};
      junctions_add(self, child, below);
    }
  }
  vertex.pdg[node->child_count] = antiparticle(node->pdg);
  vertex.in[node->child_count] = own;
  self->junctions[self->junction_count++] = vertex;
}

/* The three functions below join a junction's ends in the way numbered `way`, and return its
 * coefficient, or 0 past the last way. */

static double complex propagator_join(expansion *self, const junction *at, int way) {
  int below = at->in[0], above = at->in[1], pdg = at->pdg[0];
  if (pdg == GLUON) {
    self->next[below + 1] = way ? below : above;
    self->next[above + 1] = way ? above : below;
    return way == 0 ? 0.5 : way == 1 ? -0.5 / self->colours : 0;
  }
  if (is_quark(pdg))
    self->next[(pdg > 0 ? below : above) + 1] = pdg > 0 ? above : below;
  return way == 0;
}

/* A line runs through a product of generators from right to left. */
static double complex gluons_join(expansion *self, const junction *at, int way) {
  const int *pair = quartic_pairs[at->term];
  int swap = way & 1, swap_second = way >> 1 & 1;
  const int order[4] = {pair[swap], pair[1 - swap], pair[2 + swap_second], pair[3 - swap_second]};
  if (way >= 2 * (at->count - 2))
    return 0;
  for (int i = 0; i < at->count; i++)
    self->next[at->in[order[(i + 1) % at->count]]] = at->in[order[i]] + 1;
  return (at->count == 3 ? -2 * I : -2) * (swap == swap_second ? 1 : -1);
}

static double complex vertex_join(expansion *self, const junction *at, int way) {
  int quark = NOWHERE, antiquark = NOWHERE, gluon = NOWHERE;
  for (int i = 0; i < at->count; i++)
    if (at->pdg[i] == GLUON)
      gluon = at->in[i];
    else if (is_quark(at->pdg[i]))
      *(at->pdg[i] > 0 ? &quark : &antiquark) = at->in[i];
  if (quark == NOWHERE)
    return gluon == NOWHERE ? way == 0 : gluons_join(self, at, way);
  self->next[quark] = (gluon == NOWHERE ? antiquark : gluon) + 1;
  if (gluon != NOWHERE)
    self->next[gluon] = antiquark + 1;
  return way == 0;
}

static void lines_follow(expansion *self, double complex coefficient, bool leading) {
  bool seen[END_LIMIT] = {false};
  flow term;
  memset(&term, NOWHERE, sizeof term);
  for (int leg = 0; leg < self->legs; leg++) {
    int end = 2 * leg;
    for (; self->next[end] != NOWHERE; end = self->next[end])
      seen[end] = true;
    if (end == 2 * leg + 1) /* the trace of one generator */
      return;
    term.sink[leg] = (signed char)(end == 2 * leg ? NOWHERE : end / 2);
  }
  for (int start = 0; start < self->end_count; start++)
    if (!seen[start] && self->next[start] != NOWHERE) {
      coefficient *= self->colours;
      for (int end = start; !seen[end]; end = self->next[end])
        seen[end] = true;
    }
  self->take(self->context, &term, coefficient, leading);
}

static void ways_try(expansion *self, int index, double complex coefficient, bool leading) {
  if (index == self->junction_count) {
    lines_follow(self, coefficient, leading);
    return;
  }
  const junction *at = &self->junctions[index];
  for (int way = 0;; way++) {
    double complex factor = (at->count == 2 ? propagator_join : vertex_join)(self, at, way);
    if (factor == 0)
      break;
    ways_try(self, index + 1, coefficient * factor, leading && (at->count > 2 || way == 0));
  }
}

void colour_expand(const tree *root, int legs, int colours, colour_term_taker *take,
                   void *context) {
  expansion self = {legs, colours, 2 * legs, .take = take, .context = context};
  memset(self.next, NOWHERE, sizeof self.next);
  junctions_add(&self, root, 2 * (legs - 1));
  ways_try(&self, 0, 1, true);
}

/* A line runs forwards through `a` and backwards through `b`. At a gluon in `traced` it stays on
 * its side; at any other leg it crosses over. */
static int loops_count(const flow *a, const flow *b, int legs, unsigned traced) {
  int next[2][FPE_ME_MAX_LEGS], loops = 0;
  memset(next, NOWHERE, sizeof next);
  for (int leg = 0; leg < legs; leg++)
    if (a->sink[leg] != NOWHERE) {
      next[0][leg] = (int)a->sink[leg];
      next[1][b->sink[leg]] = leg;
    }
  for (int start = 0; start < 2 * legs; start++) {
    int side = start % 2, leg = start / 2;
    loops += next[side][leg] != NOWHERE;
    while (next[side][leg] != NOWHERE) {
      int reached = next[side][leg];
      next[side][leg] = NOWHERE;
      leg = reached;
      side ^= !(traced >> leg & 1);
    }
  }
  return loops;
}

double colour_product(const flow *a, const flow *b, int legs, int colours) {
  unsigned sources = 0, sinks = 0;
  for (int leg = 0; leg < legs; leg++)
    if (a->sink[leg] != NOWHERE) {
      sources |= 1U << leg;
      sinks |= 1U << a->sink[leg];
    }
  unsigned gluons = sources & sinks;
  double sum = 0;
  for (unsigned traced = 0; traced <= gluons; traced++)
    if (!(traced & ~gluons))
      sum += pow(-1.0 / colours, __builtin_popcount(traced)) *
             pow(colours, loops_count(a, b, legs, traced));
  return ldexp(sum, -__builtin_popcount(gluons));
}
