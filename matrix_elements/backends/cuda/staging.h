/* Copies between a caller's arrays and the pinned memory that a GPU can reach.
 *
 * A small process takes less time on the device than one core takes to copy its events, so threads
 * share that. They are OpenMP's, and those that start here serve the caller's own loops later. */
#ifndef FPE_ME_BACKENDS_CUDA_STAGING_H
#define FPE_ME_BACKENDS_CUDA_STAGING_H

#include "matrix_elements/backends/batch.h"

typedef struct staging {
  size_t legs, channels;
  int threads;
} staging;

typedef enum staged_arrays { STAGED_INPUTS, STAGED_OUTPUTS } staged_arrays;

/* The threads for chunks of this size, where the caller has not said how many. */
int staging_default_threads(size_t chunk_bytes);

/* Copies the arrays that both batches have. They have the same count, and both or neither have a
 * stride for momenta. */
void staging_copy(const staging *s, staged_arrays which, const event_batch *to,
                  const event_batch *from);

#endif
