#include "libfpe/fault/shortcuts.h"

#include "libfpe/interpose/thread.h"
#include "libfpe/x86_64/context.h"

#include <string.h>

enum { INDEX_SIZE = 4096, WAYS = 32 };

struct shortcut {
  uint64_t pc, sp;
  struct hit hit;
  size_t slot_count;
  struct stack_slot slots[];
};

// Fills up, and then starts afresh.
struct cache {
  size_t used;
  uint32_t index[INDEX_SIZE]; // offsets from the start of the cache, or 0
};

static _Atomic uint64_t generation = 1;
static _Thread_local uint64_t cache_generation;

void shortcuts_forget(void) {
  generation++;
}

static struct cache *cache_get(void) {
  return thread.stack ? (struct cache *)(thread.stack + THREAD_STACK_SIZE) : NULL;
}

static uint32_t *index_at(struct cache *cache, const struct fault *fault, size_t way) {
  return &cache->index[(hash_add(hash_add(0, fault->pc), context_sp(fault->context)) + way) %
                       INDEX_SIZE];
}

static struct shortcut *shortcut_at(struct cache *cache, uint32_t offset) {
  return (struct shortcut *)((char *)cache + offset);
}

static bool shortcut_fits(const struct shortcut *shortcut, const struct fault *fault) {
  if (shortcut->pc != fault->pc || shortcut->sp != context_sp(fault->context))
    return false;
  for (size_t i = 0; i < shortcut->slot_count; i++)
    if (*shortcut->slots[i].address != shortcut->slots[i].value)
      return false;
  return !shortcut->hit.stub || resume_stub_fits(shortcut->hit.stub, fault->pc);
}

const struct hit *shortcuts_find(const struct fault *fault, unsigned suspected, bool is_exact) {
  struct cache *cache = cache_get();
  if (!cache || cache_generation != generation)
    return NULL;
  for (size_t way = 0; way < WAYS && *index_at(cache, fault, way); way++) {
    const struct shortcut *shortcut = shortcut_at(cache, *index_at(cache, fault, way));
    unsigned raised = shortcut->hit.raised;
    if ((is_exact ? raised == suspected : !(raised & ~suspected)) && shortcut_fits(shortcut, fault))
      return &shortcut->hit;
  }
  return NULL;
}

void shortcuts_add(const struct fault *fault, const struct stack *stack, struct hit hit) {
  struct cache *cache = cache_get();
  struct hit *known = (struct hit *)shortcuts_find(fault, hit.raised, true);
  if (known)
    *known = hit;
  if (known || !cache)
    return;
  size_t slots_size = stack->slot_count * sizeof *stack->slots;
  size_t size = sizeof(struct shortcut) + slots_size;
  if (cache_generation != generation || cache->used + size > THREAD_CACHE_SIZE) {
    cache_generation = generation;
    memset(cache->index, 0, sizeof cache->index);
    cache->used = sizeof *cache;
  }
  size_t way = 0;
  while (way < WAYS && *index_at(cache, fault, way))
    way++;
  *index_at(cache, fault, way < WAYS ? way : hash_add(0, cache->used) % WAYS) = cache->used;
  struct shortcut *shortcut = shortcut_at(cache, cache->used);
  *shortcut = (struct shortcut){fault->pc, context_sp(fault->context), hit, stack->slot_count};
  memcpy(shortcut->slots, stack->slots, slots_size);
  cache->used += size;
}
