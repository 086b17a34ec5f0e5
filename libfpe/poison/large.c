#include "libfpe/poison/large.h"

#include "common/poison.h"
#include "libfpe/interpose/next.h"
#include "libfpe/memory.h"
#include "libfpe/poison/origins.h"
#include "libfpe/process.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// A tile is one mapping of the file, which is real memory of that size. The kernel allows a process
// 65,530 mappings, most of which must be left to the program.
enum {
  LEAST_SIZE = 4 << 20,
  USUAL_TILES = 64, // of a block
  SMALLEST_TILE = 256 << 10,
  LARGEST_TILE = 16 << 20,
  MOST_TILES_OF_BLOCK = 1024,
  MOST_TILES = 16384,
  SEED_SIZE = 64 << 10, // is filled as ever, and copied to the file
};

// At least as many as there are: free() unmaps a block, and its tiles with it, unseen.
static atomic_size_t tile_count;

// Only such a block is certain never to be handed out again, as it is, for calloc(). glibc marks it
// in the word before it.
static bool block_has_own_mapping(const void *block) {
  enum { IS_MMAPPED = 2 };
  return ((const size_t *)block)[-1] & IS_MMAPPED;
}

static void range_clear(uintptr_t start, uintptr_t end, int protection) {
  syscall(SYS_mmap, start, end - start, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

// Puts zeroed, ordinary memory in place of the tiles in a range. Gives how many tiles there were
// in the whole process, or MOST_TILES if that cannot be told.
static size_t tiles_clear(uintptr_t start, uintptr_t end) {
  FILE *maps = fopen("/proc/thread-self/maps", "rec");
  if (!maps)
    return MOST_TILES;
  size_t count = 0, capacity = 0;
  char *line = NULL;
  while (getline(&line, &capacity, maps) > 0) {
    if (!strstr(line, "/memfd:" FPE_POISON_FILE))
      continue;
    count++;
    char *rest;
    uintptr_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, &rest, 16);
    if (low < end && high > start)
      range_clear(low > start ? low : start, high < end ? high : end,
                  (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                      (rest[3] == 'x' ? PROT_EXEC : 0));
  }
  free(line);
  fclose(maps);
  return count;
}

static bool tiles_reserve(size_t count) {
  if (tile_count == 0 || tile_count + count > MOST_TILES)
    tile_count = tiles_clear(0, 0);
  return atomic_fetch_add(&tile_count, count) + count <= MOST_TILES;
}

// System calls, here and below, because malloc() must be no point of cancellation. Gives -1 on
// failure.
static long file_make(uintptr_t seed, size_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size) // or it would be SIGXFSZ
    return -1;
  long file = syscall(SYS_memfd_create, FPE_POISON_FILE, MFD_CLOEXEC);
  for (size_t done = 0; file >= 0 && done < size; done += SEED_SIZE)
    if (syscall(SYS_write, file, seed, SEED_SIZE) != SEED_SIZE) {
      syscall(SYS_close, file);
      file = -1;
    }
  return file;
}

// Gives the end of the last.
static uintptr_t tiles_lay(long file, size_t tile, uintptr_t start, uintptr_t end) {
  for (size_t size; start < end; start += size) {
    size = end - start < tile ? end - start : tile;
    if (syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0) <
        0) {
      range_clear(start, start + size, PROT_READ | PROT_WRITE); // a failure may leave a hole
      break;
    }
  }
  return start;
}

uintptr_t large_poison(const void *block, uintptr_t start, uintptr_t end, uint64_t word) {
  // realloc() has to copy a block with tiles, which is cheap only if it grows by a factor.
  if (end < start + LEAST_SIZE || end - start < (start - (uintptr_t)block) / 4 ||
      !block_has_own_mapping(block))
    return start;
  size_t tile = SMALLEST_TILE;
  while (tile < LARGEST_TILE && tile * USUAL_TILES < end - start)
    tile *= 2;
  const uintptr_t seed = start + -start % MEMORY_PAGE, first = seed + SEED_SIZE;
  end -= end % MEMORY_PAGE;
  if (end - first > MOST_TILES_OF_BLOCK * tile)
    end = first + MOST_TILES_OF_BLOCK * tile;
  poison_fill(start, first, word);

  const int error = errno;
  const long file = tiles_reserve((end - first + tile - 1) / tile) ? file_make(seed, tile) : -1;
  const uintptr_t reached = file < 0 ? first : tiles_lay(file, tile, first, end);
  if (file >= 0)
    syscall(SYS_close, file);
  errno = error;
  return reached;
}

// A program that discards a part of its block expects zeroes there, but a tile would go back to
// poison. MADV_FREE fails on anything but ordinary memory, and so tells whether to look for tiles.
EXPORTED int madvise(void *start, size_t size, int advice) {
  const int error = errno;
  if (tile_count && (advice == MADV_DONTNEED || advice == MADV_FREE) &&
      (uintptr_t)start % MEMORY_PAGE == 0 && syscall(SYS_madvise, start, size, MADV_FREE) != 0)
    tiles_clear((uintptr_t)start, (uintptr_t)start + size + -size % MEMORY_PAGE);
  errno = error;
  return NEXT(madvise)(start, size, advice);
}
