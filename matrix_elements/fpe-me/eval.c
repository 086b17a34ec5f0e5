#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/event_reader.h"
#include "matrix_elements/fpe-me/input.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/hosts/bad_events.h"

enum { FLAGGED_SHOWN = 10, EVENT_SIZE = 4 * FPE_ME_MAX_LEGS };

/* An event that is read and not yet printed. */
typedef struct held_event {
  size_t line;
  struct held_event *next; /* of the same subprocess */
  double gs, value;
  fpe_me_status status;
  bool is_other; /* of no subprocess, and skipped */
  double momenta[EVENT_SIZE];
} held_event;

typedef struct subprocess_queue {
  fpe_me_process *process; /* planned for its first event */
  held_event *first, *last;
} subprocess_queue;

typedef struct evaluation {
  engine_settings engine;
  bad_event_log bad_events;
  fpe_me_model *model;
  fpe_me_subprocesses *subprocesses;
  subprocess_queue *queues;
  bool gs_from_events, skip_others;
  double fixed_gs; /* negative for the model's */
  held_event *held;
  size_t held_count;
  sample events; /* those of one subprocess; no more than its count are held */
  char *text;
  size_t flagged, others, evaluated;
  event_reader reader;
} evaluation;

/* Plans it the first time, and makes it the one that a GPU's bad events are saved under. */
static const fpe_me_process *subprocess_select(evaluation *self, size_t index) {
  fpe_me_process **process = &self->queues[index].process;
  const char *text = fpe_me_subprocesses_get(self->subprocesses, index)->text;
  bad_event_log_attach(&self->bad_events, text, &self->engine.options);
  if (!*process)
    *process = process_plan_on(self->model, &self->engine, text);
  return *process;
}

static void queue_evaluate(evaluation *self, size_t index) {
  subprocess_queue *queue = &self->queues[index];
  const fpe_me_process *process = subprocess_select(self, index);
  const fpe_me_info *info = fpe_me_process_info(process);
  size_t count = 0;
  self->events.event_size = 4 * (size_t)info->legs;
  for (const held_event *each = queue->first; each; each = each->next, count++) {
    memcpy(sample_event(&self->events, count), each->momenta,
           self->events.event_size * sizeof(double));
    self->events.gs[count] = each->gs < 0 ? info->default_gs : each->gs;
  }
  fpe_me_batch batch = sample_batch(&self->events, 0, count);
  process_evaluate(process, &batch);
  for (size_t i = 0; queue->first; queue->first = queue->first->next, i++) {
    queue->first->value = batch.values[i];
    queue->first->status = batch.statuses[i];
  }
  self->evaluated += count;
}

static void held_print(evaluation *self) {
  for (size_t i = 0; i < fpe_me_subprocesses_count(self->subprocesses); i++)
    if (self->queues[i].first)
      queue_evaluate(self, i);
  char *end = self->text;
  for (const held_event *each = self->held; each < self->held + self->held_count; each++) {
    bool flagged = !each->is_other && each->status >= FPE_ME_EVENT_SINGULAR;
    end = flagged || each->is_other ? stpcpy(end, "nan") : number_format(end, each->value);
    *end++ = '\n';
    if (flagged && self->flagged++ < FLAGGED_SHOWN)
      fprintf(stderr, "fpe-me: %s, line %zu: %s\n", self->reader.lines.name, each->line,
              each->status == FPE_ME_EVENT_SINGULAR
                  ? "singular: the event is on a pole, or past the range of a double"
                  : "bad input: the event has a NaN, an infinity or a negative energy");
  }
  fwrite(self->text, 1, (size_t)(end - self->text), stdout);
  if (ferror(stdout))
    die(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
  self->held_count = 0;
}

static fpe_me_code event_queue(evaluation *self, held_event *event, fpe_me_error *error) {
  const event_reader *reader = &self->reader;
  if (self->gs_from_events && (reader->format != FORMAT_LES_HOUCHES ||
                               !fpe_isfinite(reader->alpha_s) || reader->alpha_s <= 0))
    return line_reader_fail(&reader->lines, error, "--gs event needs a positive AQCDUP");
  event->gs =
      self->gs_from_events ? sqrt(4 * M_PI) * fpe_safe_sqrt(reader->alpha_s) : self->fixed_gs;
  event->line = reader->line;
  event->next = NULL;
  subprocess_queue *queue = &self->queues[reader->subprocess];
  *(queue->first ? &queue->last->next : &queue->first) = event;
  queue->last = event;
  return FPE_ME_OK;
}

/* Prints every event before the end of the file or the first mistake. */
static event_result events_print(evaluation *self, fpe_me_error *error) {
  event_result result;
  for (;;) {
    held_event *event = &self->held[self->held_count];
    result = event_reader_next(&self->reader, event->momenta, error);
    event->is_other = result == EVENT_OF_OTHER_PROCESS && self->skip_others;
    if (result == EVENT_READ && event_queue(self, event, error))
      result = EVENT_MALFORMED;
    if (result != EVENT_READ && !event->is_other)
      break;
    self->others += event->is_other;
    if (++self->held_count == self->events.count)
      held_print(self);
  }
  int cause = errno; /* of a failed read */
  held_print(self);
  errno = cause;
  return result;
}

static void evaluation_start(evaluation *self, const char *text) {
  const fpe_me_options *options = &self->engine.options;
  self->model = model_load(&self->engine);
  self->subprocesses = subprocesses_list(self->model, text);
  size_t count = fpe_me_subprocesses_count(self->subprocesses);
  self->queues = allocate(count, sizeof *self->queues);
  if (count == 1)
    subprocess_select(self, 0);
  /* The smaller stays in the cache from reading to printing. The larger fills many batches. */
  size_t held = options->device == FPE_ME_CUDA || options->threads > 1 || count > 1 ? 32768 : 1024;
  self->held = allocate(held, sizeof *self->held);
  self->events = sample_create(&(fpe_me_info){.legs = FPE_ME_MAX_LEGS}, held);
  self->text = allocate(held, NUMBER_TEXT_SIZE);
}

static void evaluation_end(evaluation *self) {
  for (size_t i = 0; i < fpe_me_subprocesses_count(self->subprocesses); i++)
    fpe_me_process_destroy(self->queues[i].process);
  free(self->queues);
  free(self->held);
  free(self->text);
  sample_free(&self->events);
  fpe_me_subprocesses_destroy(self->subprocesses);
  fpe_me_model_destroy(self->model);
}

static int eval_run(int argc, char **argv) {
  static evaluation self = {.bad_events.prefix = "fpe-me"};
  const char *gs = NULL;
  const command_option options[] = {
      {"gs", "X", "g_s (from the card's aS), or 'event' for each event's AQCDUP", .text = &gs},
      {"skip-others", NULL, "print nan for events of another process, instead of stopping",
       .flag = &self.skip_others},
      {0}};
  word_list operands =
      command_parse(&command_eval, argc, argv, options, TAKES_ALL, &self.engine, 1, 2);
  self.gs_from_events = gs && strcmp(gs, "event") == 0;
  self.fixed_gs = gs && !self.gs_from_events ? command_real_parse("gs", gs) : -1;
  const char *path = operands.count > 1 ? operands.words[1] : "-";

  evaluation_start(&self, operands.words[0]);
  FILE *file = input_open(path);
  event_reader_start(&self.reader, file, strcmp(path, "-") == 0 ? "standard input" : path,
                     self.subprocesses);
  fpe_me_error error;
  event_result result = events_print(&self, &error);
  if (self.flagged)
    fprintf(stderr, "fpe-me: %zu of %zu events are flagged, and printed as nan\n", self.flagged,
            self.evaluated);
  if (self.others)
    fprintf(stderr, "fpe-me: %zu events of other processes are printed as nan\n", self.others);
  if (result != EVENT_NONE_LEFT)
    die(EXIT_FAILURE, "%s%s", error.message,
        result == EVENT_OF_OTHER_PROCESS   ? "; --skip-others prints nan for such events"
        : ferror(file) && errno == EBADMSG ? " (the gzip data is damaged or cut short)"
                                           : "");
  if (!self.evaluated)
    fprintf(stderr, "fpe-me: warning: %s has no event of %s\n", self.reader.lines.name,
            operands.words[0]);

  fclose(file);
  evaluation_end(&self);
  return EXIT_SUCCESS;
}

const command command_eval = {
    "eval", "PROCESS [FILE]", "Print the squared amplitude of each event",
    "FILE, or standard input, has one event a line (E px py pz for each leg, incoming\n"
    "first) or is a Les Houches event file, and may be gzipped. Each value is summed\n"
    "and averaged as MadGraph does. A singular event, or one with a NaN, is printed\n"
    "as nan and named on standard error. With multiparticles, as in 'p p > t t~ j', each\n"
    "Les Houches event is evaluated as the subprocess that it is of.\n",
    eval_run};
