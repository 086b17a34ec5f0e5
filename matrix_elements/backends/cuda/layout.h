/* The shape of the tiled kernel's work: which tasks run between which barriers, where their buffers
 * lie, and how many events share a multiprocessor.
 *
 * What is returned lies in the task graph's pool, and a failure leaves through it: see
 * base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_LAYOUT_H
#define FPE_ME_BACKENDS_CUDA_LAYOUT_H

#include "matrix_elements/backends/cuda/routines.h"

/* Bytes of shared memory. */
typedef struct shared_limits {
  unsigned per_multiprocessor, per_block;
  unsigned reserved; /* what the driver adds to each block */
} shared_limits;

typedef struct layout {
  const unsigned *levels;    /* [task] */
  const uint32_t *addresses; /* [buffer] */
  unsigned level_count;
  /* The inputs and the results keep their places for good. These say when those are in use. */
  unsigned last_input_level, first_result_level;
  unsigned event_shift;              /* a block evaluates 2^this events at a time */
  unsigned threads;                  /* in a block */
  unsigned blocks;                   /* on a multiprocessor */
  unsigned event_bytes, block_bytes; /* of shared memory */
  unsigned shared_slots, overflow_slots;
  /* What one event's operations load and store, not counting the tables. */
  double shared_traffic, overflow_traffic;
} layout;

static inline uint32_t layout_address(const layout *l, place at) {
  return l->addresses[at.buffer] + at.offset;
}

/* A slot is a float or a double. */
layout layout_build(const routine_book *book, unsigned slot_bytes, shared_limits limits);

#endif
