/* The planner's memory, and its one way out on failure.
 *
 * Planning is deep recursion in which any step may run out of memory or find the request wrong.
 * pool_fail jumps back to pool_run, which frees all that the pool gave.
 */
#ifndef FPE_ME_BASE_POOL_H
#define FPE_ME_BASE_POOL_H

#include "matrix_elements/base/error.h"

#include <setjmp.h>

enum { POOL_LIMIT_MB = 2048 };

typedef struct pool {
  struct pool_block *blocks;
  size_t bytes;
  size_t most_bytes; /* or 0 for POOL_LIMIT_MB */
  jmp_buf escape;    /* set by pool_run */
  fpe_me_code code;
  fpe_me_error *error;
} pool;

#define pool_fail(pool, failure, ...)                                                              \
  ((pool)->code = fpe_me_fail((pool)->error, failure, __VA_ARGS__), longjmp((pool)->escape, 1))

/* Calls `work` with a new pool, and closes that afterwards. Returns the code of a pool_fail. */
fpe_me_code pool_run(void (*work)(pool *scratch, void *argument), void *argument,
                     fpe_me_error *error);

/* Zeroed memory, which the pool owns. Whatever takes a pool may fail through it. */
void *pool_take(pool *p, size_t count, size_t size);
void *pool_copy(pool *p, const void *items, size_t count, size_t size);
void pool_return(pool *p, void *items);
/* Hands a block over to another pool, which then outlives this one. Returns `items`. */
void *pool_move(pool *from, pool *to, void *items);
void pool_close(pool *p);

/* A growing array. All zeros is empty. */
#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }

void *pool_grow(pool *p, void *items, size_t *capacity, size_t size);

/* The item is evaluated first, so it may itself add to the list. */
#define LIST_ADD(pool, list, ...)                                                                  \
  do {                                                                                             \
    __typeof__(*(list).items) added_[1] = {__VA_ARGS__};                                           \
    if ((list).count == (list).capacity)                                                           \
      (list).items = pool_grow(pool, (list).items, &(list).capacity, sizeof added_);               \
    (list).items[(list).count++] = *added_;                                                        \
  } while (0)

/* A hash table from keys to indices. All zeros is empty. */
typedef struct map {
  struct map_entry *entries;
  size_t count, capacity;
} map;

enum { MAP_ABSENT = -1 };

int32_t map_get(const map *m, uint64_t key);
void map_put(pool *p, map *m, uint64_t key, int32_t index);

/* Where a list has these `count` items in a row. They are added unless `known` says that an earlier
 * call did so. An item is whole 32-bit words. */
#define LIST_INTERN(pool, list, known, added, count_)                                              \
  pool_intern(pool, &(list).items, &(list).count, &(list).capacity, known, added, count_,          \
              sizeof *(list).items)
uint32_t pool_intern(pool *p, void *items, size_t *length, size_t *capacity, map *known,
                     const void *added, size_t count, size_t size);

#endif
