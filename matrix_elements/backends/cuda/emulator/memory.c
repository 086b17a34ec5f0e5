#include "matrix_elements/backends/cuda/emulator/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WORD = 4, ALIGNMENT = 256, ATOMIC_THREAD = UINT16_MAX - 1, MANY_THREADS = UINT16_MAX };

typedef struct history {
  uint64_t written_in, read_in; /* phases */
  uint16_t writer, reader;
  uint8_t written_bytes; /* a bit for each */
} history;

static size_t history_bytes(const region *r) {
  return (r->size / WORD + 1) * sizeof *r->words;
}

/* The histories are mapped, so that only those of words in use take memory. */
bool region_create(region *r, size_t size) {
  *r = (region){.size = size};
  r->words = mmap(NULL, history_bytes(r), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (r->words == MAP_FAILED)
    return false;
  if (posix_memalign((void **)&r->bytes, ALIGNMENT, size) == 0)
    return true;
  munmap(r->words, history_bytes(r));
  return false;
}

void region_destroy(region *r) {
  free(r->bytes);
  munmap(r->words, history_bytes(r));
}

void region_forget(region *r) {
  memset(r->words, 0, history_bytes(r));
}

static const char never_written[] = "nothing has written there";

const char *region_copy(region *r, const void *address, size_t size, access_kind kind) {
  const size_t first = (size_t)((const unsigned char *)address - r->bytes);
  for (size_t i = first; i < first + size; i++) {
    uint8_t *written = &r->words[i / WORD].written_bytes, bit = (uint8_t)(1U << i % WORD);
    if (kind == ACCESS_READ && !(*written & bit))
      return never_written;
    *written |= bit;
  }
  r->is_constant |= kind == ACCESS_WRITE && size == r->size;
  return NULL;
}

/* Nothing orders two threads of one phase, or two blocks of one launch. */
static bool is_unordered(uint64_t phase, unsigned earlier, unsigned thread, const moment *now) {
  if (earlier == thread && (thread == ATOMIC_THREAD || phase == now->phase))
    return false;
  return phase == now->phase || (phase >= now->launch && phase < now->block);
}

const char *region_access(region *r, const void *address, size_t size, access_kind kind,
                          const moment *now) {
  if (kind == ACCESS_READ && r->is_constant)
    return NULL;
  r->is_constant = false;
  if (size < WORD) /* neighbouring bytes may be different threads' */
    return region_copy(r, address, size, kind);
  const unsigned thread = kind == ACCESS_ATOMIC ? ATOMIC_THREAD : now->thread;
  history *word = r->words + ((const unsigned char *)address - r->bytes) / WORD;
  for (const history *end = word + size / WORD; word != end; word++) {
    if (kind != ACCESS_WRITE && word->written_bytes != (1U << WORD) - 1)
      return never_written;
    if (is_unordered(word->written_in, word->writer, thread, now))
      return "another thread wrote there, and no barrier lies between";
    if (kind == ACCESS_READ) {
      word->reader = word->read_in == now->phase && word->reader != thread ? MANY_THREADS : thread;
      /* An earlier block's read stays, since no barrier of this block orders it. */
      if (word->read_in < now->launch || word->read_in >= now->block)
        word->read_in = now->phase;
      continue;
    }
    if (is_unordered(word->read_in, word->reader, thread, now))
      return "another thread read there, and no barrier lies between";
    word->written_in = now->phase;
    word->writer = (uint16_t)thread;
    word->written_bytes = (1U << WORD) - 1;
  }
  return NULL;
}
