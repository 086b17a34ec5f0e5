/* The first-batch check of the engine against the library that it replaces.
 *
 * The handle and the batch stay the caller's. A failure in the library ends the program, as it
 * would without the engine. */
#ifndef FPE_ME_HOSTS_FBRIDGE_CHECK_H
#define FPE_ME_HOSTS_FBRIDGE_CHECK_H

#include "matrix_elements/hosts/agreement.h"
#include "matrix_elements/hosts/fbridge/library.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

/* The fewest that every build of cudacpp accepts. */
enum { CHECK_EVENTS = 32 };

typedef struct check_results {
  double values[CHECK_EVENTS];
  int32_t helicities[CHECK_EVENTS], flows[CHECK_EVENTS]; /* 0: no choice to compare */
} check_results;

/* What the library makes of the first `count` events of a batch. */
typedef struct check_sample {
  size_t count;
  check_results results;
} check_sample;

/* Gives the first events of a batch to `handle`, a bridge of the library's for CHECK_EVENTS events.
 * Traps are off meanwhile: that library's crashes are a reason to replace it.
 *
 * Where diagrams share channels, the values are without the channels' weights: cudacpp weighs such
 * a channel by its first diagram, and the Fortran and the engine by their sum. */
void check_ask(check_sample *theirs, const fbridge_library *library, void **handle,
               const subprocess *sub, const fbridge_events *batch, size_t count);

/* Events that the library cannot evaluate are left out of the tally. One that only the engine
 * cannot evaluate counts as wrong. */
agreement check_compare(const check_sample *theirs, fpe_me_precision precision,
                        const fbridge_events *ours);

#endif
