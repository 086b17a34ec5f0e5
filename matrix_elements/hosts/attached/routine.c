#include "matrix_elements/hosts/attached/routine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/attached/planted/hook.h"
#include "matrix_elements/hosts/madevent/fortran.h"

fpe_me_code attached_model_open(const char *directory, card_reader *card_read, const void *context,
                                fpe_me_model **model, fpe_me_error *error) {
  static const char name[] = "FPE_ME_CACHE";
  char cache[PATH_MAX + sizeof ATTACHED_FOLDER + 8];
  snprintf(cache, sizeof cache, "%s/" ATTACHED_FOLDER "/cache", directory);
  const char *given = getenv(name);
  char *before = given ? strdup(given) : NULL;
  setenv(name, cache, true);
  const fpe_me_code code = subprocess_model_open(directory, card_read, context, model, error);
  if (before)
    setenv(name, before, true);
  else
    unsetenv(name);
  free(before);
  return code;
}

fpe_me_code routine_traits_read(matrix_traits *traits, const char *directory, const char *file,
                                fpe_me_error *error) {
  *traits = (matrix_traits){0};
  fortran_reader *reader = malloc(sizeof *reader);
  const fpe_me_code code = reader ? fortran_read(reader, subprocess_file_open(directory, file),
                                                 file, matrix_traits_take, traits, error)
                                  : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  free(reader);
  return code;
}

/* POL weights the helicity of its sign by its size, and the other by 2 less that. The recycled
 * Fortran does so for every beam, and the plain one only for some: the check could not tell. */
static fpe_me_code polarisations_apply(const routine *self, const double *polarisations,
                                       fpe_me_model *model, fpe_me_error *error) {
  fpe_me_code code = FPE_ME_OK;
  for (int i = 0; polarisations && i < 2 && !code; i++) {
    if (polarisations[i] != 1 && !self->traits.polarises[i])
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "beam %d is polarised, and is not a lepton",
                         i + 1);
    const double degree = polarisations[i] - copysign(1, polarisations[i]);
    code = fpe_me_model_set_polarisation(model, i + 1, degree, error);
  }
  return code;
}

fpe_me_code routine_plan(routine *self, const char *directory, int number, const char *file,
                         fpe_me_model *model, const double *polarisations, fpe_me_options options,
                         fpe_me_error *error) {
  char whole[PATH_MAX], original[PATH_MAX];
  if (!realpath(directory, whole) ||
      snprintf(original, sizeof original, ATTACHED_FOLDER "/original/SubProcesses/%s/%s",
               basename(whole), file) >= PATH_MAX)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot find %s", directory);
  const routine_source source = {number, original, options.channels};
  fpe_me_code code;
  if ((code = routine_traits_read(&self->traits, directory, original, error)) ||
      (code = subprocess_read_routine(&self->sub, directory, source, error)))
    return code;
  memcpy(self->text, self->sub.text, sizeof self->text);
  if (!self->traits.helicity_lists)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "its list of good helicities is of an unknown kind");
  if (self->traits.vetoes_resonance)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "it vetoes a resonance ($) inside its propagators");
  process_text_drop_cuts(self->sub.text);
  fpe_me_model_set_t_channel_widths(model, !self->traits.drops_t_channel_widths);
  fpe_me_model_set_shared_channels(model, number != 0); /* only grouped routines have one */
  if ((code = polarisations_apply(self, polarisations, model, error)) ||
      (code = subprocess_create_process(&self->sub, model, options, &self->process, error)))
    return code;

  const size_t ours = fpe_me_process_info(self->process)->numbering.channel_count,
               theirs = self->sub.diagram_of_channel.count;
  if (options.channels && ours != theirs)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "its %zu channels are not the %zu diagrams of three-point vertices, which "
                       "matters only to sde_strategy 1",
                       theirs, ours);
  self->engine_channels = calloc(theirs, sizeof *self->engine_channels);
  return self->engine_channels ? FPE_ME_OK : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
}

void routine_free(routine *self) {
  fpe_me_process_destroy(self->process);
  subprocess_free(&self->sub);
  free(self->engine_channels);
  self->process = NULL;
  self->engine_channels = NULL;
}
