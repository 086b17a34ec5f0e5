#include "matrix_elements/hosts/madevent/likeness.h"

#include <stdlib.h>

static double mass_of(const fpe_me_model *model, int32_t pdg) {
  double mass = -1;
  fpe_me_model_get(model, "mass", pdg, &mass, NULL);
  return mass;
}

/* Where two diagrams have the same shape, a fermion can stand only for a fermion. */
static bool may_stand_for(const subprocess *sub, const fpe_me_model *model, int32_t theirs,
                          int32_t ours) {
  const int32_t first_family = 81, last_family = 83, last_fermion = 16;
  if (sub->has_flavours)
    return theirs >= first_family && theirs <= last_family && ours <= last_fermion;
  return mass_of(model, ours) == mass_of(model, theirs);
}

/* In the t channel, madevent tells no photon, Z and Higgs boson apart. */
static bool is_like_photon(fpe_me_propagator p) {
  return __builtin_parity(p.legs & 3) && (p.pdg == 22 || p.pdg == 23 || p.pdg == 25);
}

/* How many propagators are the very same particles, or -1 if the diagrams are not alike. */
static int likeness(const subprocess *sub, const fpe_me_model *model,
                    const fpe_me_propagator *theirs, const fpe_me_propagator *ours) {
  const uint32_t all = (1U << sub->legs) - 1;
  const int count = sub->legs - 3;
  int same = 0;
  for (int i = 0; i < count; i++) {
    int k = 0;
    while (k < count && ours[k].legs != theirs[i].legs && ours[k].legs != (theirs[i].legs ^ all))
      k++;
    if (k == count)
      return -1;
    if (abs(ours[k].pdg) == abs(theirs[i].pdg))
      same++;
    else if (!(is_like_photon(theirs[i]) && is_like_photon(ours[k])) &&
             !may_stand_for(sub, model, abs(theirs[i].pdg), abs(ours[k].pdg)))
      return -1;
  }
  return same;
}

int32_t channel_like(const subprocess *sub, int32_t channel, const fpe_me_process *planned,
                     const fpe_me_model *model, bool *is_exact) {
  const fpe_me_numbering *ours = &fpe_me_process_info(planned)->numbering;
  const size_t row = (size_t)sub->legs - 3;
  const fpe_me_propagator *theirs = sub->propagators.rows;
  int best = -1;
  int32_t found = 0;
  for (size_t i = 0; i < ours->channel_count; i++) {
    const int same =
        row ? likeness(sub, model, theirs + (size_t)(channel - 1) * row, ours->channels + i * row)
            : 0;
    if (same > best) {
      best = same;
      found = (int32_t)i + 1;
    }
  }
  *is_exact = best == (int)row;
  return found;
}
