#include "symbolize/arena.h"

#include <obstack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

enum { CHUNK_SIZE = 64 * 1024, OWN_ERROR_STATUS = 125 };

struct arena {
  struct obstack stack;
  void *first;
};

void arena_fail(void) {
  fputs("fpe: out of memory\n", stderr);
  exit(OWN_ERROR_STATUS);
}

arena *arena_create(void) {
  arena *memory = malloc(sizeof *memory);
  if (!memory)
    arena_fail();
  obstack_alloc_failed_handler = arena_fail;
  obstack_begin(&memory->stack, CHUNK_SIZE);
  memory->first = obstack_alloc(&memory->stack, 0);
  return memory;
}

void arena_clear(arena *memory) {
  obstack_free(&memory->stack, memory->first);
}

void arena_destroy(arena *memory) {
  if (memory)
    obstack_free(&memory->stack, NULL);
  free(memory);
}

void *arena_alloc(arena *memory, size_t count, size_t size) {
  int bytes; /* an obstack counts in int */
  if (__builtin_mul_overflow(count, size, &bytes))
    arena_fail();
  return memset(obstack_alloc(&memory->stack, bytes), 0, (size_t)bytes);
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
  obstack_vprintf(&memory->stack, format, arguments);
  obstack_1grow(&memory->stack, '\0');
  return obstack_finish(&memory->stack);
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
