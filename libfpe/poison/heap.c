// Fills each fresh block with poison that names the calls which allocated it. The allocator is the
// one that the program would have had.
#include "libfpe/poison/heap.h"

#include "libfpe/hooks.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/poison/allocators.h"
#include "libfpe/poison/entries.h"
#include "libfpe/poison/large.h"
#include "libfpe/poison/origins.h"
#include "libfpe/poison/stack.h"
#include "libfpe/process.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <unwind.h>

// Of a block that large_poison() cannot take. Filling makes memory real, and a program may reserve
// far more than it uses.
enum { LARGEST_FILL = 256 << 20 };

enum { SITE_SETS = 509, SITE_WAYS = 16 };

// Unwinding takes microseconds. Checking that the same return addresses lie in the same places on
// the stack takes nanoseconds.
struct site {
  uintptr_t frame;
  uint32_t offsets[FPE_POISON_DEPTH]; // of each return address, from `frame`
  uint16_t origin;
  bool floats;
};

_Static_assert(sizeof(struct site[SITE_SETS][SITE_WAYS]) <= THREAD_CACHE_SIZE, "they must fit");

struct walk {
  struct site site;
  struct fpe_poison_origin origin;
};

static bool active, allocator_is_glibcs;
static uintptr_t linker_start, linker_end;
static block_measure *usable_size; // NULL if the allocator has none

static bool same_module(void *one, void *other) {
  Dl_info first, second;
  return dladdr(one, &first) && dladdr(other, &second) && first.dli_fbase == second.dli_fbase;
}

static void linker_find(void) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)(linker_start = _r_debug.r_ldbase);
  const Elf64_Phdr *segments = (const Elf64_Phdr *)(linker_start + header->e_phoff);
  for (int i = 0; i < header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD)
      linker_end = linker_start + segments[i].p_vaddr + segments[i].p_memsz;
}

// LeakSanitizer excuses the dynamic linker's blocks, and knows them by their caller. So those calls
// are passed on by a jump.
static bool is_passed_on(const void *caller) {
  return !active || (uintptr_t)caller - linker_start < linker_end - linker_start;
}

void fpe_poison_meet_module(const struct dl_phdr_info *module) {
  allocators_meet(module);
}

void fpe_poison_start(void) {
  linker_find();
  void *measure = dlsym(RTLD_NEXT, "malloc_usable_size");
  if (same_module(measure, dlsym(RTLD_NEXT, "malloc")))
    usable_size = measure;
  allocator_is_glibcs =
      usable_size && same_module(measure, dlsym(RTLD_NEXT, "gnu_get_libc_version"));
  stack_poison_start();
  entries_start();
  active = true;
}

static _Unwind_Reason_Code walk_step(struct _Unwind_Context *context, void *argument) {
  struct walk *walk = argument;
  const uintptr_t address = _Unwind_GetIP(context);
  const uintptr_t place = _Unwind_GetCFA(context) - sizeof address;
  if (place <= walk->site.frame) // still in this file
    return _URC_NO_REASON;
  if (!address || place - walk->site.frame > UINT32_MAX)
    return _URC_END_OF_STACK;
  walk->site.offsets[walk->origin.depth] = (uint32_t)(place - walk->site.frame);
  walk->origin.addresses[walk->origin.depth++] = address;
  return walk->origin.depth < FPE_POISON_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static struct site site_walk(uintptr_t frame) {
  struct walk walk = {.site.frame = frame, .origin.source = FPE_ORIGIN_HEAP};
  thread.is_unwinding = true;
  _Unwind_Backtrace(walk_step, &walk);
  thread.is_unwinding = false;
  walk.site.origin = origin_number(&walk.origin);
  walk.site.floats = process.options.poison_floats ||
                     entries_only_floats(walk.origin.addresses, walk.origin.depth);
  return walk.site;
}

static bool site_holds(const struct site *site, uintptr_t frame) {
  const struct fpe_poison_origin *origin = origin_at(site->origin);
  if (site->frame != frame)
    return false;
  for (size_t i = 0; i < origin->depth; i++)
    if (*(const uintptr_t *)(frame + site->offsets[i]) != origin->addresses[i])
      return false;
  return true;
}

static struct site site_find(const uintptr_t *frame) {
  static _Thread_local unsigned misses;
  const uintptr_t caller = frame[1];
  if (!thread.stack) // the thread is ending
    return site_walk((uintptr_t)frame);
  struct site *sites = (struct site *)(thread.stack + THREAD_STACK_SIZE);
  struct site *set = sites + ((uintptr_t)frame + caller) % SITE_SETS * SITE_WAYS;
  size_t way = 0;
  for (; way < SITE_WAYS && set[way].frame; way++)
    if (site_holds(&set[way], (uintptr_t)frame))
      return set[way];
  return set[way < SITE_WAYS ? way : misses++ % SITE_WAYS] = site_walk((uintptr_t)frame);
}

void *block_poison(void *block, size_t kept, size_t size, block_measure *measure,
                   const uintptr_t *frame) {
  if (!block || !active || thread.busy || thread.is_unwinding)
    return block;
  const struct site site = site_find(frame);

  // All of it, since realloc() may hand out the slack later.
  const uintptr_t end = (uintptr_t)block + (measure ? measure(block) : size);
  uintptr_t start = (uintptr_t)block + kept + -kept % sizeof(float);
  const uint64_t word = origin_word(site.origin, site.floats);
  if (allocator_is_glibcs && measure == usable_size)
    start = large_poison(block, start, end, word);
  poison_fill(start, end > start + LARGEST_FILL ? start + LARGEST_FILL : end, word);
  return block;
}

#define POISONED(block, kept, size)                                                                \
  IN_OWN_FRAME(block_poison(block, kept, size, usable_size, __builtin_frame_address(0)))

EXPORTED void *malloc(size_t size) {
  static void *next;
  if (is_passed_on(__builtin_return_address(0)))
    return NEXT_IN(next, malloc)(size);
  return POISONED(NEXT_IN(next, malloc)(size), 0, size);
}

// glibc's reallocarray() calls this too.
EXPORTED void *realloc(void *block, size_t size) {
  static void *next;
  if (is_passed_on(__builtin_return_address(0)))
    return NEXT_IN(next, realloc)(block, size);
  const size_t kept = !block ? 0 : usable_size ? usable_size(block) : size;
  return POISONED(NEXT_IN(next, realloc)(block, size), kept, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
  static void *next;
  return POISONED(NEXT_IN(next, aligned_alloc)(alignment, size), 0, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
  static void *next;
  return POISONED(NEXT_IN(next, memalign)(alignment, size), 0, size);
}

EXPORTED void *valloc(size_t size) {
  static void *next;
  return POISONED(NEXT_IN(next, valloc)(size), 0, size);
}

// Some allocators leave this one to glibc, and so could not measure its block.
EXPORTED void *pvalloc(size_t size) {
  static void *next;
  return IN_OWN_FRAME(
      block_poison(NEXT_IN(next, pvalloc)(size), 0, size, NULL, __builtin_frame_address(0)));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
  static void *next;
  const int error = NEXT_IN(next, posix_memalign)(block, alignment, size);
  if (!error)
    POISONED(*block, 0, size);
  return error;
}
