#include "matrix_elements/base/pool.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct pool_block {
  alignas(max_align_t) struct pool_block *next;
  struct pool_block **link; /* what points to this block */
  size_t bytes;
} pool_block;

static void attach(pool *p, pool_block *block) {
  block->next = p->blocks;
  block->link = &p->blocks;
  if (block->next)
    block->next->link = &block->next;
  p->blocks = block;
  p->bytes += block->bytes;
}

static pool_block *detach(pool *p, void *items) {
  pool_block *block = (pool_block *)items - 1;
  *block->link = block->next;
  if (block->next)
    block->next->link = block->link;
  p->bytes -= block->bytes;
  return block;
}

void *pool_take(pool *p, size_t count, size_t size) {
  const size_t most = p->most_bytes ? p->most_bytes : (size_t)POOL_LIMIT_MB << 20;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > most - p->bytes)
    pool_fail(p, FPE_ME_TOO_LARGE, "the process is too large: the limit for planning is %zu MB",
              most >> 20);
  pool_block *block = calloc(1, sizeof *block + bytes);
  if (!block)
    pool_fail(p, FPE_ME_SYSTEM, "out of memory while planning the process");
  block->bytes = bytes;
  attach(p, block);
  return block + 1;
}

void *pool_copy(pool *p, const void *items, size_t count, size_t size) {
  void *copy = pool_take(p, count, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

void pool_return(pool *p, void *items) {
  if (items)
    free(detach(p, items));
}

void *pool_move(pool *from, pool *to, void *items) {
  if (items)
    attach(to, detach(from, items));
  return items;
}

void pool_close(pool *p) {
  for (pool_block *block = p->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  p->blocks = NULL;
  p->bytes = 0;
}

/* A function of its own, so that no local variable lives across the jump. */
static void work_try(void (*work)(pool *, void *), pool *scratch, void *argument) {
  if (setjmp(scratch->escape) == 0)
    work(scratch, argument);
}

fpe_me_code pool_run(void (*work)(pool *, void *), void *argument, fpe_me_error *error) {
  pool scratch = {.error = error};
  work_try(work, &scratch, argument);
  pool_close(&scratch);
  return scratch.code;
}

void *pool_grow(pool *p, void *items, size_t *capacity, size_t size) {
  size_t larger = *capacity ? 2 * *capacity : 4;
  void *grown = pool_take(p, larger, size);
  if (items)
    memcpy(grown, items, *capacity * size);
  pool_return(p, items);
  *capacity = larger;
  return grown;
}

typedef struct map_entry {
  uint64_t key;
  int32_t index;
  bool used;
} map_entry;

static map_entry *probe(const map *m, uint64_t key) {
  size_t at = (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15U >> 32);
  for (;; at++) {
    map_entry *entry = &m->entries[at & (m->capacity - 1)];
    if (!entry->used || entry->key == key)
      return entry;
  }
}

int32_t map_get(const map *m, uint64_t key) {
  const map_entry *entry = m->count ? probe(m, key) : NULL;
  return entry && entry->used ? entry->index : MAP_ABSENT;
}

void map_put(pool *p, map *m, uint64_t key, int32_t index) {
  if (2 * m->count >= m->capacity) {
    map larger = {.count = m->count, .capacity = m->capacity ? 2 * m->capacity : 16};
    larger.entries = pool_take(p, larger.capacity, sizeof(map_entry));
    for (size_t i = 0; i < m->capacity; i++)
      if (m->entries[i].used)
        *probe(&larger, m->entries[i].key) = m->entries[i];
    pool_return(p, m->entries);
    *m = larger;
  }
  map_entry *entry = probe(m, key);
  m->count += !entry->used;
  *entry = (map_entry){key, index, true};
}

uint32_t pool_intern(pool *p, void *items, size_t *length, size_t *capacity, map *known,
                     const void *added, size_t count, size_t size) {
  uint64_t key = count;
  for (size_t i = 0; i < count * size; i += sizeof(uint32_t)) {
    uint32_t word;
    memcpy(&word, (const char *)added + i, sizeof word);
    key = (key ^ word) * 0x100000001b3U;
    key ^= key >> 29;
  }
  char *list;
  memcpy(&list, items, sizeof list);
  for (int32_t found; (found = map_get(known, key)) != MAP_ABSENT; key++)
    if (found + count <= *length && memcmp(list + found * size, added, count * size) == 0)
      return (uint32_t)found;
  while (*length + count > *capacity) {
    list = pool_grow(p, list, capacity, size);
    memcpy(items, &list, sizeof list);
  }
  memcpy(list + *length * size, added, count * size);
  map_put(p, known, key, (int32_t)*length);
  return (uint32_t)((*length += count) - count);
}
