#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/option_words.h"

/* Between them: every kind of vertex, one to three quark lines, and 1 -> 3 to 2 -> 5. */
static const char *const standard_processes[] = {
    "e+ e- > mu+ mu-",   "g g > t t~",       "g u > t t~ u",       "g g > t t~ g",
    "g g > t t~ g g",    "g g > t t~ g g g", "g g > g g g",        "u u~ > t t~ u u~",
    "u d~ > t t~ w+ g",  "e+ e- > w+ w- z",  "w+ w- > z z",        "z z > h h h",
    "e+ e- > ta+ ta- h", "g g > b b~ h",     "u d > u d a QED<=3", "u d~ > e+ ve a",
    "t > b e+ ve",       "u u~ > z"};

/* Around the widths of vectors, warps and blocks. A large process stops early in the list. */
static const size_t batch_sizes[] = {1, 33, 3, 7, 17, 2, 31, 65, 129, 257, 1000, 4099, 65537};

static size_t events_choose(const fpe_me_info *info, fpe_me_device device) {
  const double flop_limit = device == FPE_ME_CUDA ? 1e10 : device == FPE_ME_CPU ? 1e8 : 1e7;
  size_t total = 0;
  for (size_t i = 0; i < sizeof batch_sizes / sizeof *batch_sizes; i++) {
    size_t next = total + batch_sizes[i];
    if (i > 1 &&
        ((double)next * info->flops > flop_limit || (next > 2000 && device != FPE_ME_CUDA)))
      break;
    total = next;
  }
  return total;
}

static void events_draw(sample *events, const fpe_me_info *info) {
  fpe_me_random random = {1};
  sample_draw(events, &random, info, 5);
  sample_event(events, 9)[0] = -1; /* to be flagged, among others that must not be */
}

/* Every other batch asks for values only. */
static void batches_evaluate(const fpe_me_process *process, const sample *events) {
  for (size_t i = 0, first = 0; first < events->count; first += batch_sizes[i++]) {
    fpe_me_batch batch = (i % 2 ? sample_full_batch : sample_batch)(events, first, batch_sizes[i]);
    process_evaluate(process, &batch);
  }
}

/* The CPU's recheck would otherwise hide a GPU that computes nothing but NaNs. */
static void bad_event_judge(const fpe_me_replay *bad, void *text) {
  if (bad->was_not_finite)
    die(EXIT_FAILURE, "%s, %s: FAILED: the GPU gave a NaN or an infinity", (const char *)text,
        precision_names[bad->precision]);
}

static sample back_end_evaluate(engine_settings engine, const char *text, size_t count) {
  engine.options.on_replay = bad_event_judge;
  engine.options.replay_context = (void *)text;
  fpe_me_process *process = process_plan(&engine, text);
  sample got = sample_create(fpe_me_process_info(process), count);
  events_draw(&got, fpe_me_process_info(process));
  batches_evaluate(process, &got);
  fpe_me_process_destroy(process);
  return got;
}

/* Scalar double on the CPU. */
typedef struct reference {
  sample results;
  double *wholes; /* the values without channel weights */
  bool cancels;   /* so far that right back ends may disagree */
} reference;

/* Whether double loses many digits against long double, in most events or in a few. */
static bool loses_digits(engine_settings engine, const char *text, const sample *results) {
  const double usual = 1e-14, worst = 1e-11;
  engine.options.precision = FPE_ME_EXTENDED;
  sample exact = back_end_evaluate(engine, text, results->count);
  size_t unusual = 0;
  bool has_worse = false;
  for (size_t i = 0; i < exact.count; i++)
    if (fpe_isfinite(results->values[i]) && fpe_isfinite(exact.values[i])) {
      const double error = relative_difference(results->values[i], exact.values[i]);
      unusual += error > usual;
      has_worse |= error > worst;
    }
  sample_free(&exact);
  return has_worse || 2 * unusual > results->count;
}

static reference reference_create(engine_settings engine, const char *text) {
  const fpe_me_device device = engine.options.device;
  engine.options =
      (fpe_me_options){engine.options.colours, .isa = FPE_ME_ISA_SCALAR, .channels = true};
  fpe_me_process *process = process_plan(&engine, text);
  const fpe_me_info *info = fpe_me_process_info(process);
  const size_t count = events_choose(info, device);
  reference r = {sample_create(info, count), allocate(count, sizeof *r.wholes), false};
  events_draw(&r.results, info);
  fpe_me_batch all = sample_batch(&r.results, 0, count);
  all.values = r.wholes;
  process_evaluate(process, &all);
  batches_evaluate(process, &r.results);
  fpe_me_process_destroy(process);
  /* Only a polarised process has that excuse, or a fault in the reference would pass for it. */
  r.cancels = strchr(text, '{') && loses_digits(engine, text, &r.results);
  return r;
}

/* An effective theory has diagrams that vanish. The shares of their channels are rounding alone. */
static bool are_both_noise(double got, double expected, double whole) {
  return fpe_isfinite(got) && fpe_isfinite(expected) && fpe_isfinite(whole) &&
         fabs(expected) < 1e-24 * fabs(whole) && fabs(got) < 1e-9 * fabs(whole);
}

static agreement back_end_compare(engine_settings engine, const char *text, const reference *r) {
  const sample *expected = &r->results;
  agreement tally = {.precision = engine.options.precision};
  sample got = back_end_evaluate(engine, text, expected->count);
  for (size_t i = 0; i < got.count; i++) {
    bool flagged = expected->statuses[i] >= FPE_ME_EVENT_SINGULAR;
    if (are_both_noise(got.values[i], expected->values[i], r->wholes[i]))
      got.values[i] = expected->values[i];
    agreement_add(&tally, got.values[i], expected->values[i],
                  flagged ? got.statuses[i] == expected->statuses[i]
                          : got.helicities[i] == expected->helicities[i] &&
                                got.flows[i] == expected->flows[i]);
    /* The recheck would also hide a GPU that hands every event back. */
    tally.loose += tally.precision == FPE_ME_DOUBLE && got.statuses[i] != expected->statuses[i];
  }
  sample_free(&got);
  return tally;
}

/* Prints a row, and returns how many back ends disagree with the reference. */
static int back_ends_compare(engine_settings engine, const char *text, const reference *expected) {
  bool every_isa = engine.options.device == FPE_ME_CPU && engine.options.isa == FPE_ME_ISA_BEST;
  fpe_me_isa first = every_isa ? FPE_ME_ISA_SCALAR : engine.options.isa;
  fpe_me_isa last = every_isa ? FPE_ME_ISA_NEON : engine.options.isa;
  double worst[FPE_ME_EXTENDED] = {0};
  int failures = 0;
  for (fpe_me_precision precision = FPE_ME_DOUBLE; precision < FPE_ME_EXTENDED; precision++)
    for (fpe_me_isa isa = first; isa <= last; isa++) {
      if (every_isa && !fpe_me_isa_available(isa))
        continue;
      engine.options.precision = precision;
      engine.options.isa = isa;
      agreement tally = back_end_compare(engine, text, expected);
      worst[precision] = tally.worst > worst[precision] ? tally.worst : worst[precision];
      if (agreement_holds(&tally))
        continue;
      failures++;
      if (expected->cancels)
        continue;
      printf("%s, %s, %s, %s: %zu values are wrong, %zu are loose, and %zu choices differ\n", text,
             device_names[engine.options.device], isa_names[isa], precision_names[precision],
             tally.wrong, tally.loose, tally.other_choices);
    }
  printf("%-22s %7zu %8.0e %8.0e %8.0e  %s\n", text, expected->results.count, worst[0], worst[1],
         worst[2],
         !failures           ? "ok"
         : expected->cancels ? "unclear: its terms cancel too far"
                             : "FAILED");
  return failures;
}

static int selftest_run(int argc, char **argv) {
  engine_settings engine = {.options.channels = true};
  word_list operands = command_parse(&command_selftest, argc, argv, &(command_option){0},
                                     TAKES_MODEL | TAKES_BACK_END, &engine, 0, INT_MAX);
  if (!operands.count)
    operands = (word_list){(char **)standard_processes, sizeof standard_processes / sizeof(char *)};
  printf("%-22s %7s %8s %8s %8s\n", "process", "events", "double", "mixed", "float");
  int agreed = 0, failed = 0;
  for (int i = 0; i < operands.count; i++) {
    reference expected = reference_create(engine, operands.words[i]);
    if (back_ends_compare(engine, operands.words[i], &expected) == 0)
      agreed++;
    else
      failed += !expected.cancels;
    fflush(stdout);
    free(expected.wholes);
    sample_free(&expected.results);
  }
  printf("%d of %d processes agree\n", agreed, operands.count);
  return failed || !agreed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command command_selftest = {
    "selftest", "[PROCESS...]", "Compare the back ends on this machine",
    "Compares every SIMD width, or the --isa or --device given, at each precision with\n"
    "scalar double on the CPU: values, channel weights, choices of helicity and colour,\n"
    "and flags, in batches of odd sizes. It prints the worst relative differences.\n",
    selftest_run};
