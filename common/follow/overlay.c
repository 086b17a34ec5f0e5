#include "common/follow/overlay.h"

#include <string.h>

enum { PAGE_BYTES = 4096, SLOT_COUNT = 2 * FPE_OVERLAY_CAPACITY };

static const uint64_t allocation_start = UINT64_C(1) << 60; // no address is as high as this

bool fpe_any_marked(const void *marks, size_t size) {
  const uint8_t *bytes = marks;
  return size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

static uint32_t find_slot(const struct fpe_overlay *overlay, uint64_t address) {
  uint32_t slot = (address / FPE_OVERLAY_BLOCK * UINT64_C(0x9e3779b97f4a7c15) >> 40) % SLOT_COUNT;
  while (overlay->slots[slot] && overlay->blocks[overlay->slots[slot] - 1].address != address)
    slot = (slot + 1) % SLOT_COUNT;
  return slot;
}

static struct fpe_block *find_block(struct fpe_overlay *overlay, uint64_t address) {
  const uint32_t number = overlay->block_count ? overlay->slots[find_slot(overlay, address)] : 0;
  return number ? &overlay->blocks[number - 1] : NULL;
}

static bool read_through(const struct fpe_overlay *overlay, uint64_t address, void *bytes,
                         size_t size) {
  if (address - allocation_start >= overlay->allocated)
    return overlay->read(overlay->context, address, bytes, size) == size;
  memset(bytes, 0, size);
  return true;
}

static struct fpe_block *add_block(struct fpe_overlay *overlay, uint64_t address) {
  struct fpe_block *block = &overlay->blocks[overlay->block_count];
  if (overlay->block_count == FPE_OVERLAY_CAPACITY ||
      !read_through(overlay, address, block->layers[FPE_VALUES], FPE_OVERLAY_BLOCK))
    return NULL;
  memset(block->layers[FPE_MARKS], 0, FPE_OVERLAY_BLOCK);
  memset(block->layers[FPE_DOUBTS], 0, FPE_OVERLAY_BLOCK);
  block->address = address;
  block->marked_bytes = 0;
  block->slot = find_slot(overlay, address);
  overlay->slots[block->slot] = (uint32_t)++overlay->block_count;
  return block;
}

void fpe_overlay_clear(struct fpe_overlay *overlay) {
  while (overlay->block_count)
    overlay->slots[overlay->blocks[--overlay->block_count].slot] = 0;
  overlay->marked_bytes = overlay->allocated = 0;
}

static size_t within_block(size_t offset, size_t size) {
  return size < FPE_OVERLAY_BLOCK - offset ? size : FPE_OVERLAY_BLOCK - offset;
}

static void set_mark(struct fpe_overlay *overlay, struct fpe_block *block, size_t offset,
                     uint8_t mark) {
  const int change = !!mark - !!block->layers[FPE_MARKS][offset];
  block->layers[FPE_MARKS][offset] = mark;
  block->marked_bytes += change;
  overlay->marked_bytes += change;
}

size_t fpe_overlay_read(struct fpe_overlay *overlay, uint64_t address, void *bytes, size_t stride,
                        size_t size) {
  size_t done = 0;
  while (done < size) {
    const size_t offset = (address + done) % FPE_OVERLAY_BLOCK;
    const size_t part = within_block(offset, size - done);
    const struct fpe_block *block = find_block(overlay, address + done - offset);
    uint8_t *to = (uint8_t *)bytes + done;
    if (!block && !read_through(overlay, address + done, to, part))
      break;
    for (size_t layer = 0; layer < FPE_LAYERS; layer++)
      if (block)
        memcpy(to + layer * stride, block->layers[layer] + offset, part);
      else if (layer != FPE_VALUES)
        memset(to + layer * stride, 0, part);
    done += part;
  }
  return done;
}

size_t fpe_overlay_write(struct fpe_overlay *overlay, uint64_t address, const void *bytes,
                         size_t stride, size_t size) {
  size_t done = 0;
  while (done < size) {
    const size_t offset = (address + done) % FPE_OVERLAY_BLOCK;
    const size_t part = within_block(offset, size - done);
    struct fpe_block *block = find_block(overlay, address + done - offset);
    if (!block && !(block = add_block(overlay, address + done - offset)))
      break;
    const uint8_t *from = (const uint8_t *)bytes + done, *marks = from + FPE_MARKS * stride;
    memcpy(block->layers[FPE_VALUES] + offset, from, part);
    memcpy(block->layers[FPE_DOUBTS] + offset, from + FPE_DOUBTS * stride, part);
    if (memcmp(block->layers[FPE_MARKS] + offset, marks, part) != 0)
      for (size_t i = 0; i < part; i++)
        set_mark(overlay, block, offset + i, marks[i]);
    done += part;
  }
  return done;
}

void fpe_overlay_unmark(struct fpe_overlay *overlay, uint64_t start, uint64_t end) {
  while (start < end && overlay->marked_bytes) {
    const size_t offset = start % FPE_OVERLAY_BLOCK, part = within_block(offset, end - start);
    struct fpe_block *block = find_block(overlay, start - offset);
    for (size_t i = 0; block && block->marked_bytes && i < part; i++)
      set_mark(overlay, block, offset + i, 0);
    start += part;
  }
}

uint64_t fpe_overlay_allocate(struct fpe_overlay *overlay, uint64_t size) {
  const uint64_t address = allocation_start + overlay->allocated;
  overlay->allocated += (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  return address;
}
