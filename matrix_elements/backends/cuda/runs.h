/* The tiled kernel's tables, which device/arguments.h describes.
 *
 * They lie in the task graph's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_RUNS_H
#define FPE_ME_BACKENDS_CUDA_RUNS_H

#include "matrix_elements/backends/cuda/layout.h"
#include "matrix_elements/backends/cuda/routines.h"

typedef struct run_tables {
  LIST(gpu_record) runs;
  LIST(gpu_record) terms;
  LIST(gpu_detail) details;
  LIST(int32_t) lookups;
  unsigned levels;
  double cycles; /* that a block takes for its events, by the routines' costs */
} run_tables;

run_tables runs_build(const routine_book *book, const layout *l, gpu_shape shape,
                      fpe_me_precision precision);

#endif
