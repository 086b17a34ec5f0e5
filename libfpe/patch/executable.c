#include "libfpe/patch/executable.h"

#include "libfpe/interpose/signals.h"
#include "libfpe/lock.h"
#include "libfpe/mappings.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { POOL_SIZE = 1 << 16, MAX_POOLS = 1 << 14, ALIGNMENT = 16, MARGIN = 64 << 20 };

static struct lock lock;
static _Thread_local unsigned lock_depth;

void executable_lock(sigset_t *mask) {
  signals_block_all(mask);
  if (lock_depth++ == 0)
    lock_take(&lock, getpid());
}

void executable_hold_for_fork(void) {
  lock_take(&lock, getpid());
  lock_hold_for_fork(&lock, getpid());
}

void executable_end_fork(void) {
  lock_end_fork(&lock, getpid());
}

void executable_unlock(const sigset_t *mask) {
  if (--lock_depth == 0)
    lock_release(&lock);
  signals_restore(mask);
}

struct window window_around(uint64_t target) {
  const uint64_t reach = INT32_MAX - MEMORY_PAGE;
  return (struct window){target > reach ? target - reach : 0, target ? target + reach : INT64_MAX};
}

static bool window_is_narrow(struct window window) {
  return window.high - window.low <= POOL_SIZE;
}

// What is left of each. One that was made for a narrow window is kept for such.
static struct pool {
  struct window free;
  bool is_for_narrow;
} pools[MAX_POOLS];
static size_t pool_count, pooled_size;

// A mapping there would stop the main stack or the heap from growing.
static bool place_is_needed(uint64_t start) {
  const uint64_t stack_top = getauxval(AT_EXECFN), heap_top = syscall(SYS_brk, 0);
  struct rlimit limit = {0};
  getrlimit(RLIMIT_STACK, &limit);
  const uint64_t stack_size = limit.rlim_cur < stack_top / 8 ? limit.rlim_cur : stack_top / 8;
  return stack_top - start < stack_size + MARGIN || start + POOL_SIZE - heap_top < MARGIN;
}

// Where `size` bytes can start, or 0.
static uint64_t pool_fit(struct window pool, size_t size, struct window window) {
  uint64_t start = pool.low > window.low ? pool.low : window.low;
  if (start + -start % ALIGNMENT <= window.high && start + -start % ALIGNMENT + size <= pool.high)
    start += -start % ALIGNMENT;
  return start <= window.high && start + size <= pool.high ? start : 0;
}

// For a narrow window, no more pages than it needs: the next may be another's.
static bool pool_map_at(uint64_t hint, size_t needed, struct window window) {
  const size_t size = !window_is_narrow(window)                   ? POOL_SIZE
                      : hint % MEMORY_PAGE + needed > MEMORY_PAGE ? 2 * MEMORY_PAGE
                                                                  : MEMORY_PAGE;
  hint &= -(uint64_t)MEMORY_PAGE;
  if (hint && place_is_needed(hint))
    return false;
  void *start = mmap((void *)hint, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return false;
  const struct window pool = {(uintptr_t)start, (uintptr_t)start + size};
  if (!pool_fit(pool, needed, window)) {
    munmap(start, size);
    return false;
  }
  pools[pool_count++] = (struct pool){pool, window_is_narrow(window)};
  pooled_size += size;
  return true;
}

// The kernel's own choice first, then ever further from the middle. Below before above, where the
// heap of an executable grows.
static bool pool_map(size_t size, struct window window) {
  const uint64_t half = (window.high - window.low) / 2, middle = window.low + half;
  if (pool_count == MAX_POOLS)
    return false;
  if (!window_is_narrow(window) && pool_map_at(0, size, window))
    return true;
  for (int sign = -1; sign <= 1; sign += 2)
    for (uint64_t distance = 0; distance <= half && distance <= INT32_MAX;
         distance += distance / 4 + (uint64_t)2 * MEMORY_PAGE)
      if (pool_map_at(middle + sign * distance, size, window))
        return true;
  return false;
}

// What it skips stays free, since neighbouring instructions have neighbouring windows.
static uint8_t *pool_take(struct pool *pool, size_t size, struct window window) {
  const uint64_t start = pool_fit(pool->free, size, window);
  if (!start || (pool->is_for_narrow && !window_is_narrow(window)))
    return NULL;
  if (start >= pool->free.low + ALIGNMENT && pool_count < MAX_POOLS)
    pools[pool_count++] = (struct pool){{pool->free.low, start}, pool->is_for_narrow};
  pool->free.low = start + size;
  return (uint8_t *)start;
}

void *executable_allocate(size_t size, struct window window) {
  uint8_t *found = NULL;
  for (size_t i = pool_count; i-- > 0 && !found;)
    found = pool_take(&pools[i], size, window);
  return found || !pool_map(size, window) ? found : pool_take(&pools[pool_count - 1], size, window);
}

static bool mapping_count(const struct mapping *mapping, void *size) {
  const bool is_kernels = mapping->start > INT64_MAX;
  if (!is_kernels && !module_path_at(mapping->end - MEMORY_PAGE, NULL))
    *(size_t *)size += mapping->end - mapping->start;
  return true;
}

// By size, since the kernel lists neighbours as one mapping.
bool executable_has_strangers(void) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  size_t size = 0;
  const bool is_known = mappings_each(maps, 'x', mapping_count, &size);
  close(maps);
  return !is_known || size > pooled_size;
}

static struct window opened; // empty if the program had made it writable itself

static bool opened_protect(int protection) {
  return mprotect((void *)opened.low, opened.high - opened.low, protection) == 0;
}

bool code_open(void *start, size_t size) {
  opened.low = (uintptr_t)start & -(uintptr_t)MEMORY_PAGE;
  opened.high = (uintptr_t)start + size;
  if (memory_is_writable(opened.low) && memory_is_writable(opened.high - 1))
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
