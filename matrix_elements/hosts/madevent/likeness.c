#include "matrix_elements/hosts/madevent/likeness.h"

#include <stdlib.h>
#include <string.h>

#include "matrix_elements/base/error.h"

static double mass_of(const fpe_me_model *model, int32_t pdg) {
  double mass = -1;
  fpe_me_model_get(model, "mass", pdg, &mass, NULL);
  return mass;
}

static int colour_of(const fpe_me_model *model, int32_t pdg) {
  return abs(fpe_me_model_particle_colour(model, abs(pdg)));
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

/* A propagator's points. Its colour counts for more than all the particles. */
enum { SAME_PARTICLE = 1, SAME_COLOUR = FPE_ME_MAX_LEGS };

/* The propagators' points, or -1 if the diagrams are not alike. */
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
    same += colour_of(model, ours[k].pdg) == colour_of(model, theirs[i].pdg) ? SAME_COLOUR : 0;
    if (abs(ours[k].pdg) == abs(theirs[i].pdg))
      same += SAME_PARTICLE;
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
  *is_exact = best == (int)row * (SAME_PARTICLE + SAME_COLOUR);
  return found;
}

static void channels_renumber(row_table *table, const int32_t *new_channels) {
  int32_t *channels = table->rows;
  for (size_t i = 0; i < table->count; i++)
    channels[i] = new_channels[channels[i]];
}

fpe_me_code channels_keep(subprocess *sub, const fpe_me_process *planned, const fpe_me_model *model,
                          fpe_me_error *error) {
  const size_t count = sub->diagram_of_channel.count, row = (size_t)sub->legs - 3,
               flows = sub->flows.count;
  int32_t *new_channels = calloc(count + 1, sizeof *new_channels),
          *diagrams = sub->diagram_of_channel.rows;
  if (!new_channels)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  const fpe_me_propagator *ours = fpe_me_process_info(planned)->numbering.channels;
  uint8_t *allowed = sub->allowed_flows.rows;
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    bool is_exact;
    const size_t like = (size_t)channel_like(sub, (int32_t)i + 1, planned, model, &is_exact);
    if (!like)
      continue;
    for (size_t k = 0; k < row; k++)
      ((fpe_me_propagator *)sub->propagators.rows)[kept * row + k] = ours[(like - 1) * row + k];
    memmove(allowed + kept * flows, allowed + i * flows, flows);
    diagrams[kept] = diagrams[i];
    new_channels[i + 1] = (int32_t)++kept;
  }
  sub->diagram_of_channel.count = kept;
  channels_renumber(&sub->channel_of_diagram, new_channels);
  channels_renumber(&sub->channel_of_configuration, new_channels);
  free(new_channels);
  return FPE_ME_OK;
}
