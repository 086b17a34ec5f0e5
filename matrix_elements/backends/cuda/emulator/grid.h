/* Runs one launch: block after block, with each thread on a stack of its own so that it can wait at
 * a barrier. The order of blocks and of threads changes from one phase to the next. Only one host
 * thread may be in here. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_GRID_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_GRID_H

#include "matrix_elements/backends/cuda/emulator/memory.h"
#include "matrix_elements/base/error.h"

enum { MOST_BLOCK_THREADS = 1024 };

typedef struct grid {
  const emulated_kernel *kernel;
  void *parameter;
  unsigned blocks, threads, shared_bytes;
  /* The device memory that holds a range, or NULL. */
  region *(*region_find)(const void *address, size_t size);
} grid;

/* It stops at the first fault. */
fpe_me_code grid_run(const grid *g, fpe_me_error *error);

#endif
