#include "matrix_elements/fpe-me/bench.h"

#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "matrix_elements/fpe-me/peak.h"
#include "matrix_elements/hosts/option_words.h"

enum { BATCH_LIMIT = 1 << 24 };

static const char *const standard_processes[] = {"e+ e- > mu+ mu-", "g g > t t~",
                                                 "g u > t t~ u",    "g g > t t~ g",
                                                 "g g > t t~ g g",  "g g > t t~ g g g"};

sample bench_sample_create(const bench_settings *settings, const fpe_me_info *info, size_t *batch) {
  const fpe_me_options *options = &settings->engine.options;
  bool gpu = options->device == FPE_ME_CUDA;
  size_t round = gpu ? 524288 : 16384; /* the second is madevent's usual batch */
  double flop_limit = gpu ? 1e12 : 2e9 * (options->threads ? options->threads : 1);
  if (options->device == FPE_ME_CUDA_EMULATED)
    flop_limit = 1e7;
  while (round > 32 && (double)round * info->flops > flop_limit)
    round /= 2;
  round = settings->round ? settings->round : round;
  *batch = settings->batch ? settings->batch : round;
  return sample_create(info, (round + *batch - 1) / *batch * *batch);
}

double bench_clock_and_traps(const bench_settings *settings, bool traps) {
  struct timespec now;
  clock_gettime(settings->cpu_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
  feclearexcept(FE_ALL_EXCEPT);
  (traps ? feenableexcept : fedisableexcept)(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void header_print(bool with_peers, bool with_kernels) {
  printf("%-26s %-13s %7s %10s %10s %8s %7s", "process", "back end", "batch", "events/s", "flops",
         "Gflop/s", "of peak");
  if (with_peers)
    printf(" %10s %6s %10s %7s", "peer's", "ratio", "worst diff", "choices");
  else if (with_kernels)
    printf(" %10s", "in kernels");
  putchar('\n');
}

void bench_row_print(const bench_settings *settings, const char *text, const fpe_me_info *info,
                     size_t batch, double rate) {
  const fpe_me_options *options = &settings->engine.options;
  bool cpu = options->device == FPE_ME_CPU;
  char back_end[32];
  snprintf(back_end, sizeof back_end, "%s %s",
           cpu ? isa_names[info->isa] : device_names[options->device],
           precision_names[info->precision]);
  printf("%-26s %-13s %7zu %10.3e %10.0f %8.1f ", text, back_end, batch, rate, info->flops,
         rate * info->flops / 1e9);
  double peak = cpu ? peak_measure(info->isa, info->precision) : 0;
  if (peak > 0)
    printf("%6.0f%%", 100 * rate * info->flops / peak / (options->threads ? options->threads : 1));
  else
    printf("%7s", "-");
}

static double round_time(const bench_settings *settings, const fpe_me_process *process,
                         const sample *events, size_t size) {
  double start = bench_clock_and_traps(settings, true);
  for (size_t first = 0; first < events->count; first += size) {
    fpe_me_batch batch =
        (settings->values_only ? sample_batch : sample_full_batch)(events, first, size);
    process_evaluate(process, &batch);
  }
  return bench_clock_and_traps(settings, false) - start;
}

static void bench_alone(const bench_settings *settings, const char *text) {
  fpe_me_process *process = process_plan(&settings->engine, text);
  const fpe_me_info *info = fpe_me_process_info(process);
  size_t batch;
  sample events = bench_sample_create(settings, info, &batch);
  fpe_me_random random = {1};
  double seconds = 0, kernels_warming = 0, start = seconds_now();
  int rounds = -1; /* one to warm up */
  for (; rounds < 1 || seconds_now() - start < settings->seconds; rounds++) {
    sample_draw(&events, &random, info, BENCH_CHANNEL_RUN);
    double taken = round_time(settings, process, &events, batch);
    seconds += rounds < 0 ? 0 : taken;
    kernels_warming = rounds < 0 ? fpe_me_process_kernel_seconds(process) : kernels_warming;
  }
  bench_row_print(settings, text, info, batch, rounds * (double)events.count / seconds);
  if (info->gpu)
    printf(" %10.3e", rounds * (double)events.count /
                          (fpe_me_process_kernel_seconds(process) - kernels_warming));
  putchar('\n');
  fflush(stdout);
  sample_free(&events);
  fpe_me_process_destroy(process);
}

/* Every cudacpp library needs its own libmg5amc_common of the same name, so each gets a process. */
static int bench_peers(const bench_settings *settings, word_list libraries, word_list directories) {
  double *ratio =
      mmap(NULL, sizeof *ratio, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  double log_sum = 0;
  int status = EXIT_SUCCESS;
  for (int i = 0; i < libraries.count; i++) {
    fflush(stdout);
    pid_t child = ratio == MAP_FAILED ? -1 : fork();
    if (child == 0) {
      *ratio = bench_peer(settings, libraries.words[i], directories.words[i]);
      exit(EXIT_SUCCESS);
    }
    int outcome;
    if (child < 0 || waitpid(child, &outcome, 0) < 0)
      die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (WIFSIGNALED(outcome))
      fprintf(stderr, "fpe-me: timing %s: %s\n", libraries.words[i], strsignal(WTERMSIG(outcome)));
    if (outcome == 0)
      log_sum += log(*ratio);
    else
      status = EXIT_FAILURE;
  }
  if (libraries.count > 1 && status == EXIT_SUCCESS)
    printf("geometric mean of the ratios: %.2f\n", exp(log_sum / libraries.count));
  return status;
}

static int bench_run(int argc, char **argv) {
  bench_settings settings = {.seconds = 1};
  char *libraries[argc];
  word_list peers = {libraries, 0};
  const command_option options[] = {
      {"peer", "LIBRARY", "a library that exports madevent's bridge; may be repeated",
       .list = &peers},
      {"round", "N", "events drawn and timed at once (16384, or fewer for a large process)",
       .count = &settings.round},
      {"batch", "N", "events in one call (a whole round)", .count = &settings.batch},
      {"seconds", "X", "time to spend on each process (1)", .real = &settings.seconds},
      {"cpu-time", NULL, "use the calling thread's CPU time, for a busy machine",
       .flag = &settings.cpu_time},
      {"values-only", NULL, "no channel weights, and no choice of helicity and colour",
       .flag = &settings.values_only},
      {0}};
  word_list operands =
      command_parse(&command_bench, argc, argv, options, TAKES_ALL, &settings.engine, 0, INT_MAX);
  settings.engine.options.channels = !settings.values_only;
  if (settings.batch > BATCH_LIMIT || settings.round > BATCH_LIMIT)
    die(EXIT_USAGE, "--batch and --round may be at most %d", BATCH_LIMIT);
  if (peers.count && peers.count != operands.count)
    die(EXIT_USAGE, "each --peer LIBRARY needs the P* directory that it was built in");
  if (peers.count && (settings.values_only || settings.engine.model || settings.engine.card ||
                      settings.engine.options.colours || settings.engine.t_channel_widths ||
                      settings.engine.polbeam[0] != 0 || settings.engine.polbeam[1] != 0))
    die(EXIT_USAGE, "--values-only and the options that change the model do not go with --peer");

  header_print(peers.count, settings.engine.options.device != FPE_ME_CPU);
  if (peers.count)
    return bench_peers(&settings, peers, operands);
  for (int i = 0; i < operands.count; i++)
    bench_alone(&settings, operands.words[i]);
  for (size_t i = 0; !operands.count && i < sizeof standard_processes / sizeof(char *); i++)
    bench_alone(&settings, standard_processes[i]);
  return EXIT_SUCCESS;
}

const command command_bench = {
    "bench", "[PROCESS... | --peer LIBRARY DIRECTORY...]", "Measure events per second",
    "Times fresh events with traps on, channel weights, and helicity and colour choice.\n"
    "With no PROCESS it takes six standard ones. The peak is that of the core's\n"
    "multiply-add units, measured on the spot. On a GPU the first rate includes the\n"
    "copies, and the last is of the kernels alone.\n\n"
    "With --peer it calls libfpeme_bridge.so and LIBRARY through the fbridge symbols,\n"
    "in turn and on the same events, for the process of the madevent P* DIRECTORY. It\n"
    "fails if their results differ. Give --precision as LIBRARY was built.\n",
    bench_run};
