#include "traps/verdict/overlay.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096, SLOT_COUNT = 2 * FPE_OVERLAY_MAX_PAGES };

static const uint64_t allocation_start = UINT64_C(1) << 60; // no address is as high as this

struct fpe_page {
  uint64_t address;
  size_t marked_bytes;
  uint8_t bytes[PAGE_BYTES], marks[PAGE_BYTES];
};

static struct fpe_page **find_slot(struct fpe_overlay *overlay, uint64_t address) {
  size_t slot = (address / PAGE_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SLOT_COUNT;
  while (overlay->pages[slot] && overlay->pages[slot]->address != address)
    slot = (slot + 1) % SLOT_COUNT;
  return &overlay->pages[slot];
}

static struct fpe_page *fetch_page(struct fpe_overlay *overlay, uint64_t address) {
  struct fpe_page **slot = find_slot(overlay, address);
  if (*slot || overlay->page_count == FPE_OVERLAY_MAX_PAGES)
    return *slot;
  struct fpe_page *page = calloc(1, sizeof *page);
  const struct fpe_machine *machine = overlay->machine;
  const bool is_allocated = address - allocation_start < overlay->allocated;
  if (!page || (!is_allocated &&
                machine->read(machine->context, address, page->bytes, PAGE_BYTES) != PAGE_BYTES)) {
    free(page);
    return NULL;
  }
  page->address = address;
  overlay->page_count++;
  return *slot = page;
}

void fpe_overlay_free(struct fpe_overlay *overlay) {
  for (size_t slot = 0; slot < SLOT_COUNT; slot++)
    free(overlay->pages[slot]);
}

static size_t within_page(size_t offset, size_t size) {
  return size < PAGE_BYTES - offset ? size : PAGE_BYTES - offset;
}

static void set_mark(struct fpe_overlay *overlay, struct fpe_page *page, size_t offset,
                     uint8_t mark) {
  const int change = !!mark - !!page->marks[offset];
  page->marks[offset] = mark;
  page->marked_bytes += change;
  overlay->marked_bytes += change;
}

size_t fpe_overlay_read(struct fpe_overlay *overlay, uint64_t address, void *bytes, void *marks,
                        size_t size) {
  size_t done = 0;
  while (done < size) {
    const size_t offset = (address + done) % PAGE_BYTES, part = within_page(offset, size - done);
    const struct fpe_page *page = fetch_page(overlay, address + done - offset);
    if (!page)
      break;
    memcpy((uint8_t *)bytes + done, page->bytes + offset, part);
    memcpy((uint8_t *)marks + done, page->marks + offset, part);
    done += part;
  }
  return done;
}

size_t fpe_overlay_write(struct fpe_overlay *overlay, uint64_t address, const void *bytes,
                         const void *marks, size_t size) {
  size_t done = 0;
  while (done < size) {
    const size_t offset = (address + done) % PAGE_BYTES, part = within_page(offset, size - done);
    struct fpe_page *page = fetch_page(overlay, address + done - offset);
    if (!page)
      break;
    memcpy(page->bytes + offset, (const uint8_t *)bytes + done, part);
    if (memcmp(page->marks + offset, (const uint8_t *)marks + done, part) != 0)
      for (size_t i = 0; i < part; i++)
        set_mark(overlay, page, offset + i, ((const uint8_t *)marks)[done + i]);
    done += part;
  }
  return done;
}

void fpe_overlay_unmark(struct fpe_overlay *overlay, uint64_t start, uint64_t end) {
  while (start < end && overlay->marked_bytes) {
    const size_t offset = start % PAGE_BYTES, part = within_page(offset, end - start);
    struct fpe_page *page = *find_slot(overlay, start - offset);
    for (size_t i = 0; page && page->marked_bytes && i < part; i++)
      set_mark(overlay, page, offset + i, 0);
    start += part;
  }
}

uint64_t fpe_overlay_allocate(struct fpe_overlay *overlay, uint64_t size) {
  const uint64_t address = allocation_start + overlay->allocated;
  overlay->allocated += (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  return address;
}
