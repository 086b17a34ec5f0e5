/* One matrix routine of an attached directory, and the engine's plan for it. */
#ifndef FPE_ME_HOSTS_ATTACHED_ROUTINE_H
#define FPE_ME_HOSTS_ATTACHED_ROUTINE_H

#include "matrix_elements/hosts/madevent/subprocess.h"

typedef struct routine {
  matrix_traits traits;
  subprocess sub;
  char text[PROCESS_TEXT_SIZE]; /* the process as MadGraph names it, cuts included */
  fpe_me_process *process;
  int32_t *engine_channels; /* for each of the subprocess's channels; 0 until it is asked for */
} routine;

/* Reads a matrix file, given from the P* directory. */
fpe_me_code routine_traits_read(matrix_traits *traits, const char *directory, const char *file,
                                fpe_me_error *error);

/* Plans a zeroed routine from the copy that `fpe-me attach` keeps of its matrix file.
 * `polarisations` is madevent's POL, or NULL. It changes the model's settings, but not its
 * parameters. Free the routine whether or not this succeeds. */
fpe_me_code routine_plan(routine *self, const char *directory, int number, const char *file,
                         fpe_me_model *model, const double *polarisations, fpe_me_options options,
                         fpe_me_error *error);
void routine_free(routine *self);

/* subprocess_model_open, with the directory's own cache: so a job needs no Python, wherever it
 * runs.
 */
fpe_me_code attached_model_open(const char *directory, card_reader *card_read, const void *context,
                                fpe_me_model **model, fpe_me_error *error);

#endif
