#include "matrix_elements/hosts/madevent/flavours.h"

#include <stdlib.h>
#include <string.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/madevent/likeness.h"

/* FLAVOR has a particle's place among the quarks, the charged leptons or the neutrinos. */
static int place_in_family(int32_t pdg) {
  return abs(pdg) < 11 ? abs(pdg) : (abs(pdg) - 9) / 2;
}

/* The first row of IDUP that has a flavour's particles, wherever the rows differ. NULL if none has.
 */
static const int32_t *particles_find(const subprocess *sub, const int32_t *places) {
  const int32_t(*rows)[FPE_ME_MAX_LEGS] = sub->particle_rows.rows;
  uint32_t varying = 0;
  for (size_t row = 0; row < sub->particle_rows.count; row++)
    for (int leg = 0; leg < sub->legs; leg++)
      if (rows[row][leg] != rows[0][leg])
        varying |= 1U << leg;
  for (size_t row = 0; row < sub->particle_rows.count; row++) {
    int leg = 0;
    while (leg < sub->legs &&
           (!(varying >> leg & 1) || place_in_family(rows[row][leg]) == places[leg]))
      leg++;
    if (leg == sub->legs)
      return rows[row];
  }
  return NULL;
}

fpe_me_code flavour_choose(subprocess *sub, int flavour, const fpe_me_model *model,
                           fpe_me_error *error) {
  const int32_t(*places)[FPE_ME_MAX_LEGS] = sub->flavours.rows;
  const int32_t *particles = flavour >= 1 && (size_t)flavour <= sub->flavours.count
                                 ? particles_find(sub, places[flavour - 1])
                                 : NULL;
  if (!particles)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "flavour %d is not in matrix1.f and leshouche.inc", flavour);
  memcpy(sub->pdg, particles, sizeof sub->pdg);
  const char *names[FPE_ME_MAX_LEGS];
  for (int leg = 0; leg < sub->legs; leg++)
    if (!(names[leg] = fpe_me_model_particle_name(model, particles[leg])))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the model has no particle %d", particles[leg]);
  if (!process_text_rename(sub->text, names, sub->legs))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "'%s' has other legs than leshouche.inc",
                       sub->text);
  fpe_me_process *planned;
  fpe_me_code code =
      fpe_me_process_create(model, sub->text, &(fpe_me_options){.channels = true}, &planned, error);
  if (code)
    return code;
  code = channels_keep(sub, planned, model, error);
  sub->denominator = (int)fpe_me_process_info(planned)->denominator; /* IDEN is the families' */
  fpe_me_process_destroy(planned);
  return code;
}
