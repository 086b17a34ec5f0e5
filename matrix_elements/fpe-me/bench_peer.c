#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/bench.h"
#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/fbridge/library.h"
#include "matrix_elements/hosts/madevent/subprocess.h"
#include "matrix_elements/hosts/option_words.h"

typedef struct contender {
  fbridge_library library;
  void *handle;
  bool traps;
  sample results;
  double seconds;
} contender;

static void library_load(fbridge_library *library, const char *path) {
  char *absolute = realpath(path, NULL);
  if (!absolute)
    die(EXIT_FAILURE, "cannot open %s: %s", path, strerror(errno));
  void *handle = dlopen(absolute, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    die(EXIT_FAILURE, "%s", dlerror());
  if (!fbridge_library_find(library, handle))
    die(EXIT_FAILURE, "%s does not export the fbridge symbols", path);
  free(absolute);
}

/* The bridge lies beside the engine, and takes its options from the environment. */
static void bridge_load(fbridge_library *library, const fpe_me_options *options) {
  Dl_info engine;
  char text[PATH_MAX];
  dladdr(dlsym(RTLD_DEFAULT, "fpe_me_process_create"), &engine);
  snprintf(text, sizeof text, "%.*slibfpeme_bridge.so.0",
           (int)(basename(engine.dli_fname) - engine.dli_fname), engine.dli_fname);
  library_load(library, text);
  snprintf(text, sizeof text, "%d", options->threads ? options->threads : 1);
  setenv("FPE_ME_THREADS", text, true);
  setenv("FPE_ME_PRECISION", precision_names[options->precision], true);
  setenv("FPE_ME_ISA", isa_names[options->isa], true);
  setenv("FPE_ME_DEVICE", device_names[options->device], true);
  setenv("FPE_ME_SUBPROCESS", ".", true);
  setenv("FPE_ME_AS_CUDACPP", "1", true);
  setenv("FPE_ME_QUIET", "1", true);
}

static void round_time(const bench_settings *settings, contender *side, const subprocess *sub,
                       const sample *events, size_t batch, const int32_t *no_graphs) {
  double start = bench_clock_and_traps(settings, side->traps);
  for (size_t first = 0; first < events->count; first += batch) {
    fbridge_events call = {sample_event(events, first),     events->gs + first,
                           events->helicity_random + first, events->flow_random + first,
                           events->channels + first,        no_graphs,
                           side->results.values + first,    side->results.helicities + first,
                           side->results.flows + first,     NULL};
    fbridge_library_evaluate(&side->library, &side->handle, sub->has_igraph, &call);
  }
  side->seconds += bench_clock_and_traps(settings, false) - start;
}

static void results_compare(agreement *tally, const sample *ours, const sample *theirs) {
  for (size_t i = 0; i < ours->count; i++)
    agreement_add(tally, ours->values[i], theirs->values[i],
                  ours->helicities[i] == theirs->helicities[i] &&
                      ours->flows[i] == theirs->flows[i]);
}

/* Each round has fresh events, and the other side goes first. Returns the events timed. */
static double rounds_run(const bench_settings *settings, contender sides[2], const subprocess *sub,
                         const fpe_me_info *info, size_t *batch, agreement *tally) {
  sample events = bench_sample_create(settings, info, batch);
  int32_t *no_graphs = allocate(*batch, sizeof *no_graphs);
  for (int i = 0; i < 2; i++) {
    sides[i].results = sample_create(info, events.count);
    sides[i].library.create(&sides[i].handle, &(int32_t){(int32_t)*batch}, &sub->legs,
                            &(int32_t){4});
  }
  fpe_me_random random = {1};
  double start = 0;
  int rounds = -1; /* one to warm up, in which cudacpp finds its helicities */
  for (; rounds < 2 || seconds_now() - start < settings->seconds; rounds++) {
    if (rounds == 0) {
      sides[0].seconds = sides[1].seconds = 0;
      start = seconds_now();
    }
    /* A run that did not start with its batch could give one SIMD vector two channels. */
    sample_draw(&events, &random, info, *batch % BENCH_CHANNEL_RUN ? *batch : BENCH_CHANNEL_RUN);
    for (size_t i = 0; i < events.count; i++)
      events.channels[i] = table_look_up(&sub->diagram_of_channel, events.channels[i]);
    for (int turn = 0; turn < 2; turn++)
      round_time(settings, &sides[(rounds + turn) & 1], sub, &events, *batch, no_graphs);
    results_compare(tally, &sides[0].results, &sides[1].results);
  }
  for (int i = 0; i < 2; i++) {
    sides[i].library.destroy(&sides[i].handle);
    sample_free(&sides[i].results);
  }
  free(no_graphs);
  sample_free(&events);
  return rounds * (double)events.count;
}

double bench_peer(const bench_settings *settings, const char *library, const char *directory) {
  const fpe_me_options *options = &settings->engine.options;
  contender sides[2] = {{.traps = true}, {.traps = false}}, *ours = sides, *theirs = sides + 1;
  bridge_load(&ours->library, options);
  library_load(&theirs->library, library);
  if (chdir(directory) != 0)
    die(EXIT_FAILURE, "cannot enter %s: %s", directory, strerror(errno));
  subprocess sub = {0};
  fpe_me_process *process;
  fpe_me_error error;
  succeed(subprocess_plan(&sub, ".", NULL, *options, &process, &error), &error);
  if (sub.has_flavours)
    die(EXIT_FAILURE, "a peer with flavour grouping cannot be timed");
  fpe_me_info info = *fpe_me_process_info(process); /* for its numbers; not for its tables */
  fpe_me_process_destroy(process);

  int table = dup(STDOUT_FILENO); /* What the peer prints goes to standard error. */
  dup2(STDERR_FILENO, STDOUT_FILENO);
  agreement tally = {.precision = info.precision};
  size_t batch;
  double events = rounds_run(settings, sides, &sub, &info, &batch, &tally);
  fflush(stdout);
  dup2(table, STDOUT_FILENO);

  char *orders = strstr(sub.text, " WEIGHTED");
  if (orders)
    *orders = '\0';
  double ratio = theirs->seconds / ours->seconds;
  bench_row_print(settings, sub.text, &info, batch, events / ours->seconds);
  printf(" %10.3e %6.2f %10.1e ", events / theirs->seconds, ratio, tally.worst);
  if (tally.other_choices)
    printf("%zu of %zu differ\n", tally.other_choices, tally.events);
  else
    printf("%7s\n", "same");
  if (!agreement_holds(&tally))
    die(EXIT_FAILURE, "the results of %s do not agree in %s precision", library,
        precision_names[info.precision]);
  subprocess_free(&sub);
  return ratio;
}
