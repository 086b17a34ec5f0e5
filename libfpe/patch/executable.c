#include "libfpe/patch/executable.h"

#include "libfpe/interpose/signals.h"
#include "libfpe/memory.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POOL_SIZE = 1 << 16, MAX_POOLS = 4096, ALIGNMENT = 16, MARGIN = 64 << 20 };

// It names the process that holds it, so that a child can take it from a thread left behind.
static _Atomic pid_t lock_holder;
static _Thread_local unsigned lock_depth;

void executable_lock(sigset_t *mask) {
  signals_block_all(mask);
  const pid_t self = getpid();
  if (lock_depth++ == 0)
    while (atomic_exchange(&lock_holder, self) == self)
      sched_yield();
}

void executable_unlock(const sigset_t *mask) {
  if (--lock_depth == 0)
    lock_holder = 0;
  signals_restore(mask);
}

struct window window_around(uint64_t target) {
  const uint64_t reach = INT32_MAX - MEMORY_PAGE;
  return (struct window){target > reach ? target - reach : 0, target ? target + reach : INT64_MAX};
}

static struct window pools[MAX_POOLS]; // what is left of each
static size_t pool_count;

// A mapping there would stop the main stack or the heap from growing.
static bool place_is_needed(uint64_t start) {
  const uint64_t stack_top = getauxval(AT_EXECFN), heap_top = syscall(SYS_brk, 0);
  struct rlimit limit = {0};
  getrlimit(RLIMIT_STACK, &limit);
  const uint64_t stack_size = limit.rlim_cur < stack_top / 8 ? limit.rlim_cur : stack_top / 8;
  return stack_top - start < stack_size + MARGIN || start + POOL_SIZE - heap_top < MARGIN;
}

static bool pool_map_at(uint64_t hint, struct window window) {
  hint &= -(uint64_t)MEMORY_PAGE;
  const size_t size = window.high - window.low > POOL_SIZE ? POOL_SIZE : 2 * MEMORY_PAGE;
  if (hint && place_is_needed(hint))
    return false;
  void *start = mmap((void *)hint, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return false;
  const struct window pool = {(uintptr_t)start, (uintptr_t)start + size};
  if (pool.low > window.high || pool.high - MEMORY_PAGE < window.low) {
    munmap(start, size);
    return false;
  }
  pools[pool_count++] = pool;
  return true;
}

// The kernel's own choice first, then ever further from the middle. Below before above, where the
// heap of an executable grows.
static bool pool_map(struct window window) {
  const uint64_t half = (window.high - window.low) / 2, middle = window.low + half;
  if (pool_count == MAX_POOLS)
    return false;
  if (pool_map_at(0, window))
    return true;
  for (int sign = -1; sign <= 1; sign += 2)
    for (uint64_t distance = 0; distance <= half && distance <= INT32_MAX;
         distance += distance / 4 + (uint64_t)2 * MEMORY_PAGE)
      if (pool_map_at(middle + sign * distance, window))
        return true;
  return false;
}

static uint8_t *pool_take(struct window *pool, size_t size, struct window window) {
  uint64_t start = pool->low > window.low ? pool->low : window.low;
  if (start + -start % ALIGNMENT <= window.high)
    start += -start % ALIGNMENT;
  if (start > window.high || start + size > pool->high)
    return NULL;
  pool->low = start + size;
  return (uint8_t *)start;
}

void *executable_allocate(size_t size, struct window window) {
  uint8_t *found = NULL;
  for (size_t i = pool_count; i-- > 0 && !found;)
    found = pool_take(&pools[i], size, window);
  return found || !pool_map(window) ? found : pool_take(&pools[pool_count - 1], size, window);
}

static struct window opened; // empty if the program had made it writable itself

// The kernel ORs the word with 0, or says that it may not.
static bool word_is_writable(uint32_t *word) {
  return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, NULL, word,
                 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static bool opened_protect(int protection) {
  return mprotect((void *)opened.low, opened.high - opened.low, protection) == 0;
}

bool code_open(void *start, size_t size) {
  opened.low = (uintptr_t)start & -(uintptr_t)MEMORY_PAGE;
  opened.high = (uintptr_t)start + size;
  if (word_is_writable((uint32_t *)opened.low) &&
      word_is_writable((uint32_t *)((opened.high - 1) & -sizeof(uint32_t))))
    opened.high = opened.low;
  return opened_protect(PROT_READ | PROT_WRITE | PROT_EXEC);
}

void code_close(void) {
  opened_protect(PROT_READ | PROT_EXEC);
}

void code_publish(void) {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0) != 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0) == 0)
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0);
}
