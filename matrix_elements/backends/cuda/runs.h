/* The tiled kernel's tables, which device/arguments.h describes.
 *
 * They lie in the task graph's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_RUNS_H
#define FPE_ME_BACKENDS_CUDA_RUNS_H

#include "matrix_elements/backends/cuda/layout.h"

typedef struct lookup_word {
  gpu_lookup halves[2];
} lookup_word;

typedef struct run_tables {
  LIST(gpu_record) runs;
  LIST(gpu_record) terms;
  LIST(gpu_record) details;
  LIST(lookup_word) lookups;
  LIST(int32_t) corners;
  unsigned rounds;
} run_tables;

/* For blocks of 2^event_shift events. */
run_tables runs_build(const task_graph *g, const layout *l, unsigned event_shift,
                      fpe_me_precision precision);

#endif
