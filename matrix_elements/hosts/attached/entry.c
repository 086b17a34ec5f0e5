/* Decides, for each matrix routine of an attached madevent, between the engine and the Fortran. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/attached/events.h"
#include "matrix_elements/hosts/madevent/compiled.h"
#include "matrix_elements/hosts/madevent/fortran.h"
#include "matrix_elements/hosts/madevent/job.h"
#include "matrix_elements/hosts/option_words.h"

/* The first events that have a value are checked, and then ever fewer: for a large process the
 * Fortran takes as long over one event as the engine over a hundred. */
enum { FIRST_CHECKS = 3, MOST_EMPTY_CHECKS = 100, CHECK_GROWTH = 32, ROUTINE_LIMIT = 1 << 14 };

typedef struct supervised {
  running_routine running; /* its process is NULL if the Fortran has the routine */
  const char *file;
  agreement tally;
  size_t events, next_check, nonzero_checks;
  bool is_announced;
} supervised;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static attached_job job;
static fpe_me_code job_code; /* whether any routine can run */
static fpe_me_error job_failure;
static enum { CHECKS_SOME, CHECKS_NONE, CHECKS_ALL } checks;
static supervised **routines; /* by number */

/* ---- Starting ---- */

static void sizes_take(void *unused, const char *statement) {
  (void)unused;
  const struct {
    const char *name;
    int *value;
  } sizes[] = {{"MAXAMPS=", &job.most_diagrams},
               {"MAXFLOW=", &job.most_flows},
               {"MAXSPROC=", &job.most_routines},
               {"LMAXCONFIGS=", &job.most_configurations}};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    const char *at = strstr(statement, sizes[i].name);
    if (at)
      integer_parse(at + strlen(sizes[i].name), sizes[i].value);
  }
}

static fpe_me_code parameters_set(const void *cards, const char *directory, fpe_me_model *model,
                                  fpe_me_error *error) {
  return compiled_apply(cards, directory, model, error);
}

static fpe_me_code directory_read(fortran_reader *reader, compiled_cards *cards,
                                  fpe_me_error *error) {
  static const struct {
    const char *name;
    statement_taker *take;
  } files[] = {{"maxamps.inc", sizes_take},
               {"maxconfigs.inc", sizes_take},
               {"../../Source/run_card.inc", compiled_take},
               {"../../Source/param_card.inc", compiled_take}};
  bool is_running;
  fpe_me_code code = subprocess_locate(job.directory, &is_running, error);
  for (size_t i = 0; !code && i < sizeof files / sizeof *files; i++)
    code = fortran_read(reader, subprocess_file_open(job.directory, files[i].name), files[i].name,
                        files[i].take, cards, error);
  if (code)
    return code;
  if (job.most_diagrams < 1 || job.most_flows < 1 || job.most_routines < 1 ||
      job.most_routines > ROUTINE_LIMIT || job.most_configurations < 1)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "maxamps.inc or maxconfigs.inc lacks a size");
  if (compiled_has_eva(cards, 0) || compiled_has_eva(cards, 1))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "the density of an eva beam needs one helicity at a time");
  return attached_model_open(job.directory, parameters_set, cards, &job.model, error);
}

static fpe_me_code job_start(bool is_grouped, fpe_me_error *error) {
  const madevent_program *program = job.program;
  checks = variable_is("FPE_ME_CHECK", "0")     ? CHECKS_NONE
           : variable_is("FPE_ME_CHECK", "all") ? CHECKS_ALL
                                                : CHECKS_SOME;
  const bool has_strategy = is_grouped && program->strategy;
  /* The run that finds helicities weighs no channels. But it must see what the jobs will lack, so
   * that their Fortran is recycled. */
  const bool will_weigh =
      program->sums->weighs_channels || (program->finds_helicities && *program->finds_helicities);
  job.options.channels = will_weigh && (!has_strategy || program->strategy->number == 1);
  /* madevent then computes a factor from a variable that it has not set. */
  if (job.options.channels && has_strategy && program->strategy->least_t != -1)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "tmin_for_channel is not -1, with sde_strategy 1");
  fortran_reader *reader = malloc(sizeof *reader);
  compiled_cards *cards = calloc(1, sizeof *cards);
  fpe_me_code code = reader && cards ? directory_read(reader, cards, error)
                                     : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  free(reader);
  free(cards);
  if (code || (code = job_options_read(&job.options, error)))
    return code;
  return fpe_me_model_set_least_width(job.model, fabs(*program->least_width), error);
}

static fpe_me_code routine_start(supervised *self, const madevent_call *call, fpe_me_error *error) {
  routine *r = &self->running.routine;
  self->file = call->file;
  self->tally.precision = job.options.precision == FPE_ME_FLOAT ? FPE_ME_FLOAT : FPE_ME_MIXED;
  if (*call->edited)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s has been edited", call->edited);
  if (job_code)
    return fpe_me_fail(error, job_code, "%s", job_failure.message);
  const fpe_me_code code = routine_plan(r, job.directory, call->number, call->file, job.model,
                                        job.program->polarisations, job.options, error);
  if (code)
    return code;
  if (!job.program->helicity_lists)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "it could not run when it was attached: attach again");
  const size_t flows = r->sub.flows.count;
  if (flows > (size_t)job.most_flows || r->sub.legs != call->legs)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "leshouche.inc does not fit the program");
  self->running.flow_weights =
      calloc(flows * EVENTS_AT_ONCE + 1 + (size_t)job.most_flows, sizeof(double));
  return self->running.flow_weights ? FPE_ME_OK
                                    : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
}

static void routine_give_up(supervised *self, const fpe_me_error *cause) {
  fprintf(stderr, "libfpeme: %s%s stays with the Fortran: %s\n",
          self->is_announced ? "warning: from here on, " : "", self->file, cause->message);
  routine_free(&self->running.routine);
}

__attribute__((destructor)) static void job_finish(void) {
  for (int i = 0; routines && checks == CHECKS_ALL && i <= ROUTINE_LIMIT; i++)
    if (routines[i] && routines[i]->running.routine.process)
      fprintf(stderr,
              "libfpeme: checked %s on %zu events: values agree to %.1e, and %zu have another "
              "helicity or colour\n",
              routines[i]->file, routines[i]->tally.events, routines[i]->tally.worst,
              routines[i]->tally.other_choices);
  flagged_sum_up(job.flagged_count);
}

/* NULL if there is no memory. */
static supervised *routine_find(const madevent_program *program, const madevent_call *call) {
  if (!job.program) {
    job.program = program;
    routines = (supervised **)calloc(ROUTINE_LIMIT + 1, sizeof(supervised *));
    job_code = job_start(call->number, &job_failure);
  }
  if (!routines || call->number > ROUTINE_LIMIT)
    return NULL;
  supervised **self = &routines[call->number];
  fpe_me_error error;
  if (!*self && (*self = calloc(1, sizeof **self)) && routine_start(*self, call, &error))
    routine_give_up(*self, &error);
  return *self;
}

/* ---- Running ---- */

static bool is_on_trial(const supervised *self) {
  return checks != CHECKS_NONE && self->nonzero_checks < FIRST_CHECKS &&
         self->events < MOST_EMPTY_CHECKS;
}

static void routine_announce(supervised *self, const madevent_call *call) {
  const routine *r = &self->running.routine;
  char checked[64] = "not checked against its Fortran";
  if (checks != CHECKS_NONE)
    snprintf(checked, sizeof checked, "%zu events agree with its Fortran to %.0e",
             self->tally.events, self->tally.worst);
  /* Standard error would also reach the terminal, from each of hundreds of jobs. */
  if (!variable_is("FPE_ME_QUIET", "1"))
    dprintf(STDOUT_FILENO, "libfpeme: running %s in %s precision, for %s; %s\n", r->text,
            precision_names[fpe_me_process_info(r->process)->precision], call->file, checked);
  self->is_announced = true;
  use_announce();
}

static fpe_me_code event_check(supervised *self, const madevent_call *call, size_t event,
                               fpe_me_error *error) {
  const agreement *tally = &self->tally;
  const fpe_me_code code = event_compare(&job, &self->running, call, event, &self->tally, error);
  if (code)
    return code;
  self->nonzero_checks += call->values[event] != 0;
  if (self->events >= self->next_check)
    self->next_check = CHECK_GROWTH * (self->events + 1);
  /* One event may have lost some digits: how usual that is shows only after a few. */
  const bool may_hold = tally->events < FIRST_CHECKS && !tally->wrong && !tally->other_choices;
  if (may_hold || agreement_holds(tally))
    return FPE_ME_OK;
  return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                     "in %zu events the engine's values differ by up to %.1e, and %zu have another "
                     "helicity or colour",
                     tally->events, tally->worst, tally->other_choices);
}

/* Evaluates the next events of a call, and moves `*done` past them. */
static fpe_me_code events_step(supervised *self, const madevent_call *call, size_t *done,
                               fpe_me_error *error) {
  const bool is_due = checks == CHECKS_ALL || is_on_trial(self) ||
                      (checks == CHECKS_SOME && self->events >= self->next_check);
  const size_t first = *done, most = is_due ? 1 : EVENTS_AT_ONCE;
  const size_t end = call->count - first < most ? call->count : first + most;
  size_t doubtful;
  fpe_me_code code = events_prepare(&job, &self->running, call, first, end, &doubtful, error);
  if (code)
    return code;
  const size_t checked = is_due ? first : doubtful;
  double random = 0;
  if (checked > first && !call->place)
    job.program->random_draw(&random);
  if ((checked > first && (code = events_evaluate(&job, &self->running, call, first,
                                                  checked - first, random, error))) ||
      (checked < end && (code = event_check(self, call, checked, error))))
    return code;
  *done = checked + (checked < end);
  /* MadGraph recycles the helicities that this run lists, unless there is only one. It then takes
   * the file as it is, and its object file too. */
  if (!self->events && job.program->finds_helicities && *job.program->finds_helicities)
    fprintf(stderr, " Matrix Element/Good Helicity: %d 1\n", call->number);
  self->events += *done - first;
  if (!self->is_announced && !is_on_trial(self))
    routine_announce(self, call);
  return FPE_ME_OK;
}

FPE_ME_API madevent_entry MADEVENT_ENTRY;

void MADEVENT_ENTRY(const madevent_program *program, const madevent_call *call) {
  pthread_mutex_lock(&lock);
  supervised *self = routine_find(program, call);
  size_t done = 0;
  fpe_me_error error;
  while (done < call->count && self && self->running.routine.process)
    if (events_step(self, call, &done, &error))
      routine_give_up(self, &error);
  pthread_mutex_unlock(&lock);
  for (; done < call->count; done++)
    madevent_fortran_call(call, done);
}
