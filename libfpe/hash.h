// Quick hashes, for tables that live in one process.
#ifndef LIBFPE_HASH_H
#define LIBFPE_HASH_H

#include <stdint.h>

static inline uint64_t hash_add(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text) {
  for (; text && *text; text++)
    hash = hash_add(hash, *text);
  return hash;
}

#endif
