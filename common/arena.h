/* Memory that is freed all at once. Findings, frames and their strings live in an arena, so they
 * can point at one another freely. When memory runs out these functions end the process. */
#ifndef COMMON_ARENA_H
#define COMMON_ARENA_H

#include <stdarg.h>
#include <stddef.h>

typedef struct arena arena;

arena *arena_create(void);
void arena_destroy(arena *memory);

/* Frees all that was allocated, and keeps the arena. */
void arena_clear(arena *memory);

/* Says that memory has run out, and exits. */
_Noreturn void arena_fail(void);

/* Zeroed, and aligned for any type. */
void *arena_alloc(arena *memory, size_t count, size_t size);
#define ARENA_NEW(memory, type, count) ((type *)arena_alloc(memory, count, sizeof(type)))

/* A NULL text gives NULL. arena_strndup stops at a NUL, as strndup does. */
char *arena_strdup(arena *memory, const char *text);
char *arena_strndup(arena *memory, const char *text, size_t length);
__attribute__((format(printf, 2, 3))) char *arena_printf(arena *memory, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *arena_vprintf(arena *memory, const char *format,
                                                          va_list arguments);

/* A growing array: `LIST(frame) frames` has frames.items and frames.count, and starts as zeroes.
 * LIST_ADD(memory, frames) appends a zeroed item and gives its address; earlier items may move. */
#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count;                                                                                  \
  }
#define LIST_ADD(memory, list)                                                                     \
  ((list).items =                                                                                  \
       arena_grow(memory, (list).items, (list).count, sizeof(__typeof__(*(list).items))),          \
   &(list).items[(list).count++])
#define LIST_EACH(item, list)                                                                      \
  for (__typeof__(*(list).items) *(item) = (list).items;                                           \
       (item) && (item) < (list).items + (list).count; (item)++)

/* LIST_ADD's helper: gives an array with a zeroed item after the first `count`. */
void *arena_grow(arena *memory, void *items, size_t count, size_t size);

typedef LIST(const char *) string_list;

#endif
