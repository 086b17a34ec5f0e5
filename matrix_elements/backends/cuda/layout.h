/* The shape of the tiled kernel's work: which tasks run between which barriers, where their buffers
 * lie, and how many events share a multiprocessor.
 *
 * What is returned lies in the task graph's pool, and a failure leaves through it: see
 * base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_LAYOUT_H
#define FPE_ME_BACKENDS_CUDA_LAYOUT_H

#include "matrix_elements/backends/tasks.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

/* Bytes of shared memory. */
typedef struct shared_limits {
  unsigned per_multiprocessor, per_block;
  unsigned reserved; /* what the driver adds to each block */
} shared_limits;

typedef struct layout {
  const unsigned *levels;    /* [task] */
  const uint32_t *addresses; /* [buffer] */
  unsigned level_count;
  unsigned threads; /* in a block */
  /* What one event's operations load and store, not counting the tables. */
  double shared_traffic, overflow_traffic;
} layout;

static inline uint32_t layout_address(const layout *l, place at) {
  return l->addresses[at.buffer] + at.offset;
}

/* Also sets the sizes and addresses in `arguments`. A slot is a float or a double. */
layout layout_build(const task_graph *g, unsigned slot_bytes, shared_limits limits,
                    gpu_arguments *arguments);

#endif
