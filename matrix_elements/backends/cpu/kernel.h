/* The CPU back end: one source, kernel.c, built for each instruction set and precision.
 *
 * The tables are static. Running cannot fail, and the workspace is the caller's. */
#ifndef FPE_ME_BACKENDS_CPU_KERNEL_H
#define FPE_ME_BACKENDS_CPU_KERNEL_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/plan/plan.h"

enum { MAX_TILES = 8 };

typedef struct cpu_kernel {
  fpe_me_precision precision;
  unsigned lanes;
  unsigned slot_bytes;
  /* Evaluates a batch of whole vectors, whose channels and random numbers are valid, `tiles`
   * vectors of events at a time, in a workspace of tiles * plan->slots slots. It sets troubled[i]
   * to 1 if event i's results are not to be trusted, and else to 0. It does not touch the batch's
   * statuses. */
  void (*run)(const plan *p, const event_batch *batch, void *workspace, unsigned tiles,
              uint8_t *troubled);
} cpu_kernel;

fpe_me_isa cpu_best_isa(void);

/* The instruction set must be available. Extended precision is always scalar. */
const cpu_kernel *cpu_kernel_find(fpe_me_isa isa, fpe_me_precision precision);

#endif
