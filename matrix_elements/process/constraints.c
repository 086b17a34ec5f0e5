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

bool constraints_admit_propagator(const fpe_me_model *model, const reaction *r, unsigned legs,
                                  int species, tally *t) {
  const particle *outward =
      &model->particles[legs & 1 ? species : model->particles[species].antiparticle];
  unsigned side = far_side(r, legs);
  int part = part_holding(r, side);
  if (part > 0 && r->parts[part].legs == side)
    return outward->pdg == model->particles[r->parts[part].parent].pdg;
  bool is_s_channel = r->incoming == 1 || !(side & 2);
  for (const veto *v = r->vetoes; v < r->vetoes + r->veto_count; v++)
    if (v->part == part && (v->kind == VETO_ANY ? abs(v->pdg) == abs(outward->pdg)
                                                : is_s_channel && v->pdg == outward->pdg))
      return false;
  for (int i = 0; i < r->limit_count && is_s_channel; i++)
    for (int k = 0; k < r->limits[i].required_count && r->limits[i].part == part; k++)
      if (r->limits[i].required[k] == outward->pdg)
        t->counts[i]++;
  return true;
}
