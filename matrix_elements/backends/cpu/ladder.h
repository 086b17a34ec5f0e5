/* Takes batches through the CPU's kernels: workspaces, threads, and a second try for the events
 * that need one. */
#ifndef FPE_ME_BACKENDS_CPU_LADDER_H
#define FPE_ME_BACKENDS_CPU_LADDER_H

#include "matrix_elements/backends/cpu/kernel.h"

#include <pthread.h>

enum { MAX_RUNGS = 3 /* the precision that was asked for, then double, then extended */ };

/* The routes that an event tries in turn, and the workspaces that suit them. */
typedef struct ladder {
  size_t legs, workspace_bytes;
  int rung_count;
  cpu_route rungs[MAX_RUNGS];
  pthread_mutex_t lock;
  struct workspace *unused; /* keeping them saves a large process its page faults */
} ladder;

#define LADDER_START                                                                               \
  { .lock = PTHREAD_MUTEX_INITIALIZER }

/* Adds a last rung, before the first batch. What the route points to must outlive the ladder. */
void ladder_add(ladder *self, cpu_route route);

/* Any number of threads may call it at once. It fails only for want of memory. */
fpe_me_code ladder_evaluate(ladder *self, int threads, const event_batch *batch,
                            fpe_me_error *error);

void ladder_close(ladder *self);

#endif
