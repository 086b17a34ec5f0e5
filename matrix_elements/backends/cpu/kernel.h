/* The CPU back end: one source, kernel.c, built for each instruction set and precision.
 *
 * The tables are static. Running cannot fail, and the workspace is the caller's. */
#ifndef FPE_ME_BACKENDS_CPU_KERNEL_H
#define FPE_ME_BACKENDS_CPU_KERNEL_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/backends/cpu/bundles.h"

enum { FEW_TILES = 4, MAX_TILES = 16 };

typedef struct cpu_kernel cpu_kernel;

struct machine; /* each kernel's own */
typedef void runner(const struct machine *m, const operation *op);

/* The loop for one operation, or for it and its followers. There is none if they change nothing. */
typedef struct loop_choice {
  runner *run;
  unsigned operations;
} loop_choice;

typedef struct cpu_step {
  runner *run;
  const operation *op;
} cpu_step;

/* One way to evaluate events: `tiles` vectors of them at a time, in tiles * plan->slots slots. With
 * bundles, the kernel is scalar and the other one takes the place of its operations. */
typedef struct cpu_route {
  const cpu_kernel *kernel;
  const plan *plan; /* with its slots packed, or that of the bundles */
  const guard *guard;
  unsigned tiles; /* a power of two */
  const bundled_plan *bundles;
  const cpu_kernel *bundle_kernel;
  const cpu_step *steps;
  size_t step_count, amplitude_steps; /* the first so many do all but the channel weights */
} cpu_route;

struct cpu_kernel {
  fpe_me_precision precision;
  unsigned lanes;
  unsigned slot_bytes;
  /* Evaluates a batch of whole vectors, whose channels and random numbers are valid. It sets
   * troubled[i] to 1 if event i's results are not to be trusted, and else to 0. It does not touch
   * the batch's statuses. */
  void (*run)(const cpu_route *route, const event_batch *batch, void *workspace, uint8_t *troubled);
  /* Loops round differently, so the choice is by the route, and not by the batch. */
  loop_choice (*choose)(const cpu_route *route, const operation *op);
  /* NULL but in double precision with four lanes or more. */
  void (*run_bundles)(const cpu_route *route, double *slots);
};

fpe_me_isa cpu_best_isa(void);

/* The instruction set must be available. Extended precision is always scalar. */
const cpu_kernel *cpu_kernel_find(fpe_me_isa isa, fpe_me_precision precision);

#endif
