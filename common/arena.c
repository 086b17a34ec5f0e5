#include "common/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Not an obstack, which counts in int, and hides an overrun from AddressSanitizer. Under that, each
 * allocation here is a block of its own. */
#if defined(__SANITIZE_ADDRESS__)
#define BLOCK_SIZE 0
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define BLOCK_SIZE 0
#endif
#endif
#ifndef BLOCK_SIZE
#define BLOCK_SIZE (1 << 16)
#endif

enum { OWN_ERROR_STATUS = 125 };

typedef struct block {
  struct block *previous;
  size_t size, used;
  _Alignas(max_align_t) char bytes[];
} block;

struct arena {
  block *last;
};

void arena_fail(void) {
  fputs("fpe: out of memory\n", stderr);
  exit(OWN_ERROR_STATUS);
}

arena *arena_create(void) {
  arena *memory = calloc(1, sizeof *memory);
  if (!memory)
    arena_fail();
  return memory;
}

void arena_clear(arena *memory) {
  for (block *each; (each = memory->last); free(each))
    memory->last = each->previous;
}

void arena_destroy(arena *memory) {
  if (memory)
    arena_clear(memory);
  free(memory);
}

void *arena_alloc(arena *memory, size_t count, size_t size) {
  ptrdiff_t product;
  if (__builtin_mul_overflow(count, size, &product))
    arena_fail();
  size_t bytes = (size_t)product, alignment = _Alignof(max_align_t);
  block *last = memory->last;
  size_t start = last ? (last->used + alignment - 1) / alignment * alignment : 0;
  if (!last || start + bytes > last->size) {
    size_t room = bytes > BLOCK_SIZE ? bytes : BLOCK_SIZE;
    last = malloc(sizeof *last + room);
    if (!last)
      arena_fail();
    *last = (block){.previous = memory->last, .size = room};
    memory->last = last;
    start = 0;
  }
  last->used = start + bytes;
  return memset(last->bytes + start, 0, bytes);
}

char *arena_strdup(arena *memory, const char *text) {
  return text ? arena_strndup(memory, text, strlen(text)) : NULL;
}

char *arena_strndup(arena *memory, const char *text, size_t length) {
  if (!text)
    return NULL;
  length = strnlen(text, length);
  return memcpy(arena_alloc(memory, length + 1, 1), text, length);
}

char *arena_vprintf(arena *memory, const char *format, va_list arguments) {
  char *text;
  if (vasprintf(&text, format, arguments) < 0)
    arena_fail();
  char *copy = arena_strdup(memory, text);
  free(text);
  return copy;
}

char *arena_printf(arena *memory, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = arena_vprintf(memory, format, arguments);
  va_end(arguments);
  return text;
}

void *arena_grow(arena *memory, void *items, size_t count, size_t size) {
  /* The capacity is not stored: it is the count, rounded up to a power of two. */
  if (count & (count - 1)) {
    memset((char *)items + count * size, 0, size);
    return items;
  }
  void *larger = arena_alloc(memory, count ? 2 * count : 1, size);
  return count ? memcpy(larger, items, count * size) : larger;
}
