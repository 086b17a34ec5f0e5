// Quick hashes, for what is never stored.
#ifndef COMMON_HASH_H
#define COMMON_HASH_H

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
