/* Compiled kernels and read models on disk, in $FPE_ME_CACHE, or else libfpe in $XDG_CACHE_HOME or
 * ~/.cache.
 *
 * Any number of jobs may share it. An entry holds its whole key and a checksum, and is renamed into
 * place, so a damaged or foreign one is only a miss. A cache that cannot be used costs time, and is
 * no failure. */
#ifndef FPE_ME_BASE_CACHE_H
#define FPE_ME_BASE_CACHE_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes are the caller's to free. */
typedef struct image {
  char *bytes;
  size_t size;
} image;

typedef struct cache_entry {
  const char *key;
  char path[PATH_MAX]; /* empty if there is no cache */
  int lock;
} cache_entry;

/* Returns the image that is kept for a key. If there is none, its bytes are NULL, and other jobs
 * that ask for it wait until cache_close, so that only one of them makes it. */
image cache_open(cache_entry *entry, const char *key);
void cache_store(const cache_entry *entry, image made);
void cache_close(cache_entry *entry);

/* For making a key of something long. */
uint64_t cache_hash(const char *bytes, size_t size);

#endif
