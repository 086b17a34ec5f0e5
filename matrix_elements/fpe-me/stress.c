#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/option_words.h"
#include "matrix_elements/kinematics/extreme.h"

enum { PRECISIONS = FPE_ME_EXTENDED, BATCH = 64, DIGIT_BINS = 17 };
enum { EXCEPTIONS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static const int full_digits[PRECISIONS] = {16, 7, 7};

typedef struct losses {
  size_t with_loss[DIGIT_BINS]; /* events, by whole digits lost */
  size_t recomputed, flagged;
} losses;

typedef struct hunt {
  const char *text, *save_path;
  double digits; /* an event with fewer right ones is saved */
  bool has_channels;
  fpe_me_process *processes[PRECISIONS + 1];
  sample results[PRECISIONS + 1]; /* the last, the yardstick's, holds the momenta */
  FILE *saved;
  size_t inexact_events, faulty_events;
} hunt;

/* Evaluates some events at one precision, and tells whether that raised an exception. */
static bool raises(hunt *self, int precision, size_t first, size_t count) {
  const sample *results = &self->results[precision];
  /* The values without their channels' weights come last, and are those that are judged. */
  fpe_me_batch batches[] = {sample_full_batch(results, first, count),
                            sample_batch(results, first, count)};
  feclearexcept(EXCEPTIONS);
  for (int i = self->has_channels ? 0 : 1; i < 2; i++) {
    batches[i].momenta = sample_event(&self->results[FPE_ME_EXTENDED], first);
    process_evaluate(self->processes[precision], &batches[i]);
  }
  return fetestexcept(EXCEPTIONS) != 0;
}

static void event_save(hunt *self, size_t index, const char *kind, const char *remarks) {
  if (!self->saved) {
    self->saved = fopen(self->save_path, "w");
    if (!self->saved)
      die(EXIT_FAILURE, "cannot write %s: %s", self->save_path, strerror(errno));
    fprintf(self->saved, "# %s\n", self->text);
  }
  const sample *events = &self->results[FPE_ME_EXTENDED];
  for (size_t i = 0; i < events->event_size; i++)
    fprintf(self->saved, "%.17g ", sample_event(events, index)[i]);
  fprintf(self->saved, "# %s%s\n", kind, remarks);
}

typedef enum finding { SOUND, INEXACT, UNFLAGGED, NOT_FINITE, EXCEPTION } finding;
static const char *const finding_texts[] = {"", "has too few digits", "misses a singular point",
                                            "is not finite, and not flagged",
                                            "raises an exception"};

static finding event_judge(const hunt *self, int precision, size_t index, losses *tally) {
  const sample *ours = &self->results[precision], *yardstick = &self->results[FPE_ME_EXTENDED];
  if (ours->statuses[index] >= FPE_ME_EVENT_SINGULAR) {
    tally->flagged++;
    return SOUND;
  }
  tally->recomputed += ours->statuses[index] == FPE_ME_EVENT_RECOMPUTED;
  if (!fpe_isfinite(ours->values[index]))
    return NOT_FINITE;
  if (!fpe_isfinite(yardstick->values[index]))
    return UNFLAGGED;
  double difference = relative_difference(ours->values[index], yardstick->values[index]);
  double right = -log10(fmin(fmax(difference, 1e-16), 1));
  tally->with_loss[lround(fmax(full_digits[precision] - right, 0))]++;
  return right < self->digits ? INEXACT : SOUND;
}

static void batch_hunt(hunt *self, size_t count, const char *kind, losses *tallies) {
  bool raised[PRECISIONS];
  raises(self, FPE_ME_EXTENDED, 0, count);
  for (int precision = 0; precision < PRECISIONS; precision++)
    raised[precision] = raises(self, precision, 0, count);
  for (size_t i = 0; i < count; i++) {
    char remarks[256] = "";
    finding worst = SOUND;
    for (int precision = 0; precision < PRECISIONS; precision++) {
      finding found = raised[precision] && raises(self, precision, i, 1)
                          ? EXCEPTION
                          : event_judge(self, precision, i, &tallies[precision]);
      size_t used = strlen(remarks);
      if (found != SOUND)
        snprintf(remarks + used, sizeof remarks - used, "; %s %s", precision_names[precision],
                 finding_texts[found]);
      worst = found > worst ? found : worst;
    }
    if (worst != SOUND) {
      ++*(worst >= NOT_FINITE ? &self->faulty_events : &self->inexact_events);
      event_save(self, i, kind, remarks);
    }
  }
}

static void losses_print(const losses *tally) {
  size_t total = 0, below = 0;
  int median = 0, worst = 0;
  for (int lost = 0; lost < DIGIT_BINS; lost++)
    total += tally->with_loss[lost];
  for (int lost = 0; lost < DIGIT_BINS; lost++) {
    median = 2 * below < total ? lost : median;
    worst = tally->with_loss[lost] ? lost : worst;
    below += tally->with_loss[lost];
  }
  printf(" |%4d %5d %6zu %7zu", median, worst, tally->recomputed, tally->flagged);
}

static void kind_hunt(hunt *self, extreme_kind kind, size_t events, fpe_me_random *random) {
  const fpe_me_info *info = fpe_me_process_info(self->processes[FPE_ME_EXTENDED]);
  losses tallies[PRECISIONS] = {0};
  for (size_t done = 0; done < events; done += BATCH) {
    size_t count = events - done < BATCH ? events - done : BATCH;
    for (size_t i = 0; i < count; i++)
      extreme_draw(random, info, kind, sample_event(&self->results[FPE_ME_EXTENDED], i));
    batch_hunt(self, count, extreme_names[kind], tallies);
  }
  printf("%-10s", extreme_names[kind]);
  for (int precision = 0; precision < PRECISIONS; precision++)
    losses_print(&tallies[precision]);
  putchar('\n');
  fflush(stdout);
}

static void header_print(const char *text, size_t events) {
  printf("%s: %zu events of each kind, against long double\n"
         "Digits lost (median, worst), and events recomputed and flagged:\n\n%10s",
         text, events, "");
  for (int precision = 0; precision < PRECISIONS; precision++)
    printf(" | %6s, of %2d digits   ", precision_names[precision], full_digits[precision]);
  printf("\n%10s", "");
  for (int precision = 0; precision < PRECISIONS; precision++)
    printf(" |%4s %5s %6s %7s", "med", "worst", "redone", "flagged");
  putchar('\n');
}

static sample results_create(const fpe_me_info *info) {
  sample results = sample_create(info, BATCH);
  for (size_t i = 0; i < BATCH && info->numbering.channel_count; i++) {
    results.channels[i] = 1 + (int32_t)(i % info->numbering.channel_count);
    results.helicity_random[i] = results.flow_random[i] = (double)i / BATCH;
  }
  return results;
}

static int stress_run(int argc, char **argv) {
  hunt self = {.save_path = "fpe-me-stress.txt", .digits = 2};
  engine_settings engine = {0};
  size_t events = 0, seed = 1;
  const command_option options[] = {
      {"events", "N", "events of each kind (10000, or fewer for a large process)",
       .count = &events},
      {"digits", "X", "save events with fewer right digits than this (2)", .real = &self.digits},
      {"save", "FILE", "where to save them (fpe-me-stress.txt)", .text = &self.save_path},
      {"channels", NULL, "plan and evaluate as madevent does: with channel weights and choices",
       .flag = &self.has_channels},
      {"seed", "N", "for the random numbers (1)", .count = &seed},
      {0}};
  self.text = *command_parse(&command_stress, argc, argv, options, TAKES_MODEL | TAKES_BACK_END,
                             &engine, 1, 1)
                   .words;
  engine.options.channels = self.has_channels;
  for (int precision = 0; precision <= FPE_ME_EXTENDED; precision++) {
    engine.options.precision = (fpe_me_precision)precision;
    if (precision == FPE_ME_EXTENDED) {
      engine.options.isa = FPE_ME_ISA_BEST;
      engine.options.device = FPE_ME_CPU;
    }
    self.processes[precision] = process_plan(&engine, self.text);
    self.results[precision] = results_create(fpe_me_process_info(self.processes[precision]));
  }
  if (!events)
    events = (size_t)fmin(1e4, 8 + 2e8 / (1 + fpe_me_process_info(self.processes[0])->flops));

  header_print(self.text, events);
  fpe_me_random random = {seed};
  for (extreme_kind kind = 0; kind < EXTREME_KIND_COUNT; kind++)
    kind_hunt(&self, kind, events, &random);
  printf("\n%zu events raise an exception or give a NaN or an infinity without a flag.\n"
         "%zu events have fewer than %g right digits at some precision.\n",
         self.faulty_events, self.inexact_events, self.digits);
  if (self.saved && (ferror(self.saved) || fclose(self.saved) != 0))
    die(EXIT_FAILURE, "cannot write %s: %s", self.save_path, strerror(errno));
  if (self.saved)
    printf("They are in %s, for fpe-me eval.\n", self.save_path);
  for (int precision = 0; precision <= FPE_ME_EXTENDED; precision++) {
    sample_free(&self.results[precision]);
    fpe_me_process_destroy(self.processes[precision]);
  }
  return self.faulty_events ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command command_stress = {
    "stress", "PROCESS", "Hunt for events that lose digits or raise exceptions",
    "Draws events along the beam, at rest, soft, collinear, boosted, off shell, zero\n"
    "and of any size, and compares each precision with long double. It fails if an\n"
    "event raises an exception, or gives a NaN or an infinity that is not flagged.\n",
    stress_run};
