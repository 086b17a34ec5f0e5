#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/event_reader.h"
#include "matrix_elements/fpe-me/input.h"
#include "matrix_elements/fpe-me/sample.h"

enum { FLAGGED_SHOWN = 10 };

typedef struct evaluation {
  const fpe_me_process *process;
  bool gs_from_events, skip_others;
  sample events;
  size_t held; /* events read and not yet printed */
  struct origin {
    size_t line;
    size_t others_before; /* skipped events between the last one and this */
  } * origins;
  char *text;
  size_t flagged, others, others_unprinted, evaluated;
  event_reader reader;
} evaluation;

static void others_print(size_t count) {
  while (count--)
    fputs("nan\n", stdout);
}

static void held_print(evaluation *self) {
  fpe_me_batch batch = sample_batch(&self->events, 0, self->held);
  process_evaluate(self->process, &batch);
  char *end = self->text;
  for (size_t i = 0; i < self->held; i++) {
    if (self->origins[i].others_before) {
      fwrite(self->text, 1, (size_t)(end - self->text), stdout);
      others_print(self->origins[i].others_before);
      end = self->text;
    }
    bool flagged = batch.statuses[i] >= FPE_ME_EVENT_SINGULAR;
    end = flagged ? stpcpy(end, "nan") : number_format(end, batch.values[i]);
    *end++ = '\n';
    if (flagged && self->flagged++ < FLAGGED_SHOWN)
      fprintf(stderr, "fpe-me: %s, line %zu: %s\n", self->reader.lines.name, self->origins[i].line,
              batch.statuses[i] == FPE_ME_EVENT_SINGULAR
                  ? "singular: the event is on a pole, or past the range of a double"
                  : "bad input: the event has a NaN, an infinity or a negative energy");
  }
  fwrite(self->text, 1, (size_t)(end - self->text), stdout);
  if (ferror(stdout))
    die(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
  self->evaluated += self->held;
  self->held = 0;
}

static fpe_me_code event_gs_take(evaluation *self, fpe_me_error *error) {
  const event_reader *reader = &self->reader;
  if (reader->format != FORMAT_LES_HOUCHES || !fpe_isfinite(reader->alpha_s) ||
      reader->alpha_s <= 0)
    return line_reader_fail(&reader->lines, error, "--gs event needs a positive AQCDUP");
  self->events.gs[self->held] = sqrt(4 * M_PI) * fpe_safe_sqrt(reader->alpha_s);
  return FPE_ME_OK;
}

/* Prints every event before the end of the file or the first mistake. */
static event_result events_print(evaluation *self, fpe_me_error *error) {
  event_result result;
  for (;;) {
    result = event_reader_next(&self->reader, sample_event(&self->events, self->held), error);
    if (result == EVENT_OF_OTHER_PROCESS && self->skip_others) {
      self->others++;
      self->others_unprinted++;
      continue;
    }
    if (result == EVENT_READ && self->gs_from_events && event_gs_take(self, error))
      result = EVENT_MALFORMED;
    if (result != EVENT_READ)
      break;
    self->origins[self->held++] = (struct origin){self->reader.line, self->others_unprinted};
    self->others_unprinted = 0;
    if (self->held == self->events.count)
      held_print(self);
  }
  held_print(self);
  others_print(self->others_unprinted);
  return result;
}

static int eval_run(int argc, char **argv) {
  static evaluation self;
  engine_settings engine = {0};
  const char *gs = NULL;
  const command_option options[] = {
      {"gs", "X", "g_s (from the card's aS), or 'event' for each event's AQCDUP", .text = &gs},
      {"skip-others", NULL, "print nan for events of another process, instead of stopping",
       .flag = &self.skip_others},
      {0}};
  word_list operands = command_parse(&command_eval, argc, argv, options, TAKES_ALL, &engine, 1, 2);
  self.gs_from_events = gs && strcmp(gs, "event") == 0;
  double fixed_gs = gs && !self.gs_from_events ? command_real_parse("gs", gs) : -1;
  const char *path = operands.count > 1 ? operands.words[1] : "-";

  fpe_me_process *process = process_plan(&engine, operands.words[0]);
  const fpe_me_info *info = fpe_me_process_info(process);
  bool parallel = engine.options.device == FPE_ME_CUDA || engine.options.threads > 1;
  size_t batch_size =
      parallel ? 32768 : 1024; /* which stays in the cache from reading to printing */
  self.process = process;
  self.events = sample_create(info, batch_size);
  self.origins = allocate(batch_size, sizeof *self.origins);
  self.text = allocate(batch_size, NUMBER_TEXT_SIZE);
  for (size_t i = 0; fixed_gs >= 0 && i < batch_size; i++)
    self.events.gs[i] = fixed_gs;

  FILE *file = input_open(path);
  event_reader_start(&self.reader, file, strcmp(path, "-") == 0 ? "standard input" : path, info);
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
  free(self.text);
  free(self.origins);
  sample_free(&self.events);
  fpe_me_process_destroy(process);
  return EXIT_SUCCESS;
}

const command command_eval = {
    "eval", "PROCESS [FILE]", "Print the squared amplitude of each event",
    "FILE, or standard input, has one event a line (E px py pz for each leg, incoming\n"
    "first) or is a Les Houches event file, and may be gzipped. Each value is summed\n"
    "and averaged as MadGraph does. A singular event, or one with a NaN, is printed\n"
    "as nan and named on standard error.\n",
    eval_run};
