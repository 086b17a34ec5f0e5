/* The engine in the place of a matrix routine: madevent's events in, and its results out. */
#ifndef FPE_ME_HOSTS_ATTACHED_EVENTS_H
#define FPE_ME_HOSTS_ATTACHED_EVENTS_H

#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/attached/planted/hook.h"
#include "matrix_elements/hosts/attached/routine.h"

/* A running madevent. The sizes are its PARAMETERs. */
typedef struct attached_job {
  const madevent_program *program;
  char directory[PATH_MAX];
  int most_diagrams, most_flows, most_routines, most_configurations;
  fpe_me_model *model;
  fpe_me_options options;
  size_t flagged_count;
} attached_job;

/* The most events that go to the engine at once. */
enum { EVENTS_AT_ONCE = 256 };

/* A planned routine in a job. */
typedef struct running_routine {
  routine routine;
  double *flow_weights; /* room for [flows][EVENTS_AT_ONCE], and then for a JAMP2 */
} running_routine;

/* Finds the engine's channels for events `first` to `end` of a call. `*doubtful` becomes the first
 * event whose channel had to be guessed just now, and then the search ends. Otherwise it is `end`.
 */
fpe_me_code events_prepare(const attached_job *job, running_routine *self,
                           const madevent_call *call, size_t first, size_t end, size_t *doubtful,
                           fpe_me_error *error);

/* Gives at most EVENTS_AT_ONCE prepared events all the results that the Fortran would. The scalar
 * forms choose their helicity by `random`. */
fpe_me_code events_evaluate(attached_job *job, running_routine *self, const madevent_call *call,
                            size_t first, size_t count, double random, fpe_me_error *error);

/* Evaluates one prepared event by the Fortran and then by the engine, and adds it to the tally
 * unless the Fortran's value is not finite. */
fpe_me_code event_compare(attached_job *job, running_routine *self, const madevent_call *call,
                          size_t event, agreement *tally, fpe_me_error *error);

#endif
