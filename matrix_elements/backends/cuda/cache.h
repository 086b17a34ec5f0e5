/* Compiled kernels on disk, in $FPE_ME_CACHE, or else libfpe in $XDG_CACHE_HOME or ~/.cache.
 *
 * Any number of jobs may share it. An entry holds its whole key and a checksum, and is renamed into
 * place, so a damaged or foreign one is only a miss. A cache that cannot be used costs time, and is
 * no failure. */
#ifndef FPE_ME_BACKENDS_CUDA_CACHE_H
#define FPE_ME_BACKENDS_CUDA_CACHE_H

#include "matrix_elements/backends/cuda/compiler.h"

#include <limits.h>

typedef struct cache_entry {
  const char *key;
  char path[PATH_MAX]; /* empty if there is no cache */
  int lock;
} cache_entry;

/* Returns the image that is kept for a key. If there is none, its bytes are NULL, and other jobs
 * that ask for it wait until cache_close, so that only one of them compiles. */
image cache_open(cache_entry *entry, const char *key);
void cache_store(const cache_entry *entry, image compiled);
void cache_close(cache_entry *entry);

#endif
