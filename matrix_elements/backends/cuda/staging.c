#include "matrix_elements/backends/cuda/staging.h"

#include <sched.h>
#include <string.h>

enum {
  PIECE_EVENTS = 1024,
  /* Unasked, only a large chunk takes more threads. madevent's are smaller, and it starts a job
   * on every core, where OpenMP's threads would wait for each other's turns. */
  THREAD_BYTES = 3 << 20,
  MOST_DEFAULT_THREADS = 4
};

int staging_default_threads(size_t chunk_bytes) {
  const size_t wanted = chunk_bytes / THREAD_BYTES;
  cpu_set_t allowed;
  if (wanted < 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return 1;
  const int most = wanted < MOST_DEFAULT_THREADS ? (int)wanted : MOST_DEFAULT_THREADS;
  return CPU_COUNT(&allowed) < most ? CPU_COUNT(&allowed) : most;
}

static void rows_copy(double *to, size_t to_stride, const double *from, size_t from_stride,
                      size_t rows, size_t count) {
  for (size_t i = 0; to && from && i < rows; i++)
    memcpy(to + i * to_stride, from + i * from_stride, count * sizeof *to);
}

#define COPY_ARRAY(array, items)                                                                   \
  if (from.array && to.array)                                                                      \
    memcpy((void *)to.array, from.array, from.count *(items) * sizeof *from.array);

static void piece_copy(const staging *s, staged_arrays which, event_batch to, event_batch from) {
  const size_t legs = s->legs;
  if (which == STAGED_OUTPUTS) {
    BATCH_OUTPUTS(COPY_ARRAY)
    rows_copy(to.shares, to.share_stride, from.shares, from.share_stride, s->channels, from.count);
    return;
  }
  if (from.momentum_stride) {
    rows_copy((double *)to.momenta, to.momentum_stride, from.momenta, from.momentum_stride,
              4 * legs, from.count);
    from.momenta = NULL;
  }
  BATCH_INPUTS(COPY_ARRAY)
}

void staging_copy(const staging *s, staged_arrays which, const event_batch *to,
                  const event_batch *from) {
  if (s->threads == 1 || from->count <= PIECE_EVENTS) {
    piece_copy(s, which, *to, *from);
    return;
  }
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(s->threads)
#endif
  for (size_t first = 0; first < from->count; first += PIECE_EVENTS)
    piece_copy(s, which, batch_slice(to, s->legs, first, PIECE_EVENTS),
               batch_slice(from, s->legs, first, PIECE_EVENTS));
}
