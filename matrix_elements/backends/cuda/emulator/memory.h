/* The emulated device's memory, which remembers who last used each word and when.
 *
 * A region owns its bytes. Creating one gives false without memory. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_MEMORY_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_MEMORY_H

#include "matrix_elements/backends/cuda/emulator/machine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct region {
  unsigned char *bytes;
  size_t size;
  struct history *words;
  bool is_constant; /* one copy wrote all of it, and no kernel has written to it since */
} region;

/* Time goes by in phases: a phase is one block's work between two barriers. */
typedef struct moment {
  uint64_t launch, block, phase; /* the first phase of each, and this one; all from 1 */
  unsigned thread;
} moment;

bool region_create(region *r, size_t size);
void region_destroy(region *r);

static inline bool region_holds(const region *r, const void *address, size_t size) {
  size_t offset = (uintptr_t)address - (uintptr_t)r->bytes;
  return offset < r->size && size <= r->size - offset;
}

/* Makes it as if nothing was ever written. */
void region_forget(region *r);

/* These take a range that the region holds. They return NULL, or what is wrong with the access. A
 * copy is outside any launch. */
const char *region_access(region *r, const void *address, size_t size, access_kind kind,
                          const moment *now);
const char *region_copy(region *r, const void *address, size_t size, access_kind kind);

#endif
