/* What the two kinds of benchmark share: ours alone, and ours against a peer. */
#ifndef FPE_ME_BENCH_H
#define FPE_ME_BENCH_H

#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/sample.h"

typedef struct bench_settings {
  engine_settings engine;
  size_t batch, round; /* events; 0: chosen for each process */
  double seconds;
  bool cpu_time, values_only;
} bench_settings;

enum { BENCH_CHANNEL_RUN = 32 }; /* madevent keeps one channel for a block of events */

/* Events for one round of timing: a whole number of batches, whose size goes to `batch`. The
 * caller owns the sample. */
sample bench_sample_create(const bench_settings *settings, const fpe_me_info *info, size_t *batch);

/* Reads the clock, then turns the three traps on or off. */
double bench_clock_and_traps(const bench_settings *settings, bool traps);

/* Prints a row of the table up to its share of the peak, without ending the line. */
void bench_row_print(const bench_settings *settings, const char *text, const fpe_me_info *info,
                     size_t batch, double rate);

/* Times our bridge and a peer on the process of a P* directory, and prints its row. Returns our
 * rate over the peer's, and dies if their results differ. It changes the process's directory and
 * environment, and leaves libraries loaded. */
double bench_peer(const bench_settings *settings, const char *library, const char *directory);

#endif
