#include "matrix_elements/process/constraints.h"

#include <stdlib.h>

/* The side of a line that the first leg is not on. */
static unsigned far_side(const reaction *r, unsigned legs) {
  return legs & 1 ? legs ^ ((1U << r->legs) - 1) : legs;
}

static bool holds(unsigned outer, unsigned inner) {
  return (outer & inner) == inner;
}

/* The innermost: a part comes before those within it. */
static int part_holding(const reaction *r, unsigned legs) {
  int part = r->part_count - 1;
  while (part > 0 && !holds(r->parts[part].legs, legs))
    part--;
  return part;
}

int constraints_vertex_part(const reaction *r, const unsigned *sets, int count) {
  unsigned whole = 0;
  for (int i = 0; i < count; i++)
    whole |= sets[i] & 1 ? 0 : sets[i];
  for (int part = 1; part < r->part_count; part++) {
    unsigned decay = r->parts[part].legs;
    for (int i = 0; i < count && !holds(decay, whole); i++)
      if (!(sets[i] & 1) && sets[i] & decay && !holds(sets[i], decay))
        return NO_PART;
  }
  return part_holding(r, whole);
}

/* A propagator, and its place in the reaction. */
typedef struct line {
  int pdg; /* of what leaves the first leg's side */
  int part;
  bool is_parent; /* of that part */
  bool is_s_channel;
} line;

static line line_of(const fpe_me_model *model, const reaction *r, unsigned legs, int species) {
  int outward = legs & 1 ? species : model->particles[species].antiparticle;
  unsigned side = far_side(r, legs);
  int part = part_holding(r, side);
  return (line){model->particles[outward].pdg, part, part > 0 && r->parts[part].legs == side,
                r->incoming == 1 || !(side & 2)};
}

static bool is_vetoed(const reaction *r, line l, veto_kind kind) {
  for (const veto *v = r->vetoes; v < r->vetoes + r->veto_count; v++)
    if (v->part == l.part && v->kind == kind &&
        (kind == VETO_ANY ? abs(v->pdg) == abs(l.pdg) : l.is_s_channel && v->pdg == l.pdg))
      return true;
  return false;
}

bool constraints_admit_propagator(const fpe_me_model *model, const reaction *r, unsigned legs,
                                  int species, tally *t) {
  line l = line_of(model, r, legs, species);
  if (l.is_parent)
    return l.pdg == model->particles[r->parts[l.part].parent].pdg;
  for (int i = 0; i < r->limit_count && l.is_s_channel; i++)
    if (r->limits[i].order == NO_ORDER && r->limits[i].part == l.part &&
        r->limits[i].required == l.pdg)
      t->counts[i]++;
  return !is_vetoed(r, l, VETO_ANY) && !is_vetoed(r, l, VETO_S_CHANNEL);
}

polarisation constraints_polarisation(const reaction *r, unsigned legs) {
  const reaction_part *part = &r->parts[part_holding(r, far_side(r, legs))];
  return part->legs == far_side(r, legs) ? part->polarisation : (polarisation){0};
}

bool constraints_veto_pole(const fpe_me_model *model, const reaction *r, unsigned legs,
                           int species) {
  line l = line_of(model, r, legs, species);
  return !l.is_parent && is_vetoed(r, l, VETO_NEAR_POLE);
}
