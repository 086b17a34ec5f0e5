// A private view of the stopped process's memory: pages are fetched when first touched, and writes
// stay here. Each bit has a mark beside it, which says that it depends on the faulting result.
#ifndef TRAPS_VERDICT_OVERLAY_H
#define TRAPS_VERDICT_OVERLAY_H

#include "traps/x86_64/machine.h"

enum { FPE_OVERLAY_MAX_PAGES = 1 << 13 };

struct fpe_overlay {
  const struct fpe_machine *machine; // the only member to set; the others start as zeroes
  size_t marked_bytes;
  size_t page_count;
  uint64_t allocated;
  struct fpe_page *pages[2 * FPE_OVERLAY_MAX_PAGES];
};

void fpe_overlay_free(struct fpe_overlay *overlay);

// Each returns how many leading bytes were there, fewer too once FPE_OVERLAY_MAX_PAGES are held.
size_t fpe_overlay_read(struct fpe_overlay *overlay, uint64_t address, void *bytes, void *marks,
                        size_t size);
size_t fpe_overlay_write(struct fpe_overlay *overlay, uint64_t address, const void *bytes,
                         const void *marks, size_t size);

void fpe_overlay_unmark(struct fpe_overlay *overlay, uint64_t start, uint64_t end);

// The address of `size` new zeroes, where the process can have nothing.
uint64_t fpe_overlay_allocate(struct fpe_overlay *overlay, uint64_t size);

#endif
