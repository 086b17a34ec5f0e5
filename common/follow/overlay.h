// A private view of the stopped process's memory: reads go through to it, and writes stay here,
// with their marks. Async-signal-safe if `read` is.
#ifndef COMMON_FOLLOW_OVERLAY_H
#define COMMON_FOLLOW_OVERLAY_H

#include "common/follow/trail.h"

enum { FPE_OVERLAY_BLOCK = 256, FPE_OVERLAY_CAPACITY = 1 << 15 }; // 8 MB can be written

// Returns how many leading bytes were readable.
typedef size_t fpe_read_function(void *context, uint64_t address, void *buffer, size_t size);

struct fpe_block {
  uint64_t address;
  uint32_t slot, marked_bytes;
  uint8_t layers[FPE_LAYERS][FPE_OVERLAY_BLOCK];
};

// It is large, and touches only what it uses. It starts as zeroes, but for the first two members.
struct fpe_overlay {
  fpe_read_function *read; // is asked for bytes of one block at a time
  void *context;
  size_t marked_bytes, block_count;
  uint64_t allocated;
  uint32_t slots[2 * FPE_OVERLAY_CAPACITY]; // indices into `blocks`, plus 1
  struct fpe_block blocks[FPE_OVERLAY_CAPACITY];
};

// Forgets all that was written.
void fpe_overlay_clear(struct fpe_overlay *overlay);

// The bytes of each layer lie `stride` after those of the one before. Each returns how many leading
// bytes were there; a write gives fewer too once the overlay is full.
size_t fpe_overlay_read(struct fpe_overlay *overlay, uint64_t address, void *bytes, size_t stride,
                        size_t size);
size_t fpe_overlay_write(struct fpe_overlay *overlay, uint64_t address, const void *bytes,
                         size_t stride, size_t size);

void fpe_overlay_unmark(struct fpe_overlay *overlay, uint64_t start, uint64_t end);

// The address of `size` new zeroes, where the process can have nothing.
uint64_t fpe_overlay_allocate(struct fpe_overlay *overlay, uint64_t size);

bool fpe_any_marked(const void *marks, size_t size);

#endif
