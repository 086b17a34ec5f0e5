// The stacks at one instruction and stack pointer form a tree. A shortcut holds the return
// addresses that its stack does not share with those on the way to it. Where the live stack
// differs from one, the place and what lies there give the key of the next. So a search reads the
// stack once, however many stacks are known.
#include "libfpe/fault/shortcuts.h"

#include "libfpe/x86_64/context.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUCKETS = 4096, FIRST_SIZE = 64 << 10, LARGEST_SIZE = 8 << 20 };

struct shortcut {
  uint64_t key;
  uint32_t next; // in its bucket
  uint32_t slot_count;
  struct hit hit;
  struct stack_slot slots[];
};

// Grows, and when it is full starts afresh. It may move, so it holds offsets from its start.
struct cache {
  size_t size, used;
  uint64_t generation;
  uint32_t buckets[BUCKETS];
};

static _Atomic uint64_t generation;
static _Thread_local struct cache *cache;

void shortcuts_forget(void) {
  generation++;
}

// System calls, here and below, because a sanitizer intercepts mmap().
void shortcuts_release(void) {
  struct cache *old = __atomic_exchange_n(&cache, NULL, __ATOMIC_SEQ_CST);
  if (old)
    syscall(SYS_munmap, old, old->size);
}

static bool cache_make_room(size_t size) {
  if (cache && (cache->generation != generation || cache->used + size > LARGEST_SIZE))
    shortcuts_release();
  if (cache && cache->used + size <= cache->size)
    return true;
  const size_t wanted = cache ? 2 * cache->size : FIRST_SIZE;
  struct cache *room =
      (struct cache *)(cache ? syscall(SYS_mremap, cache, cache->size, wanted, MREMAP_MAYMOVE)
                             : syscall(SYS_mmap, NULL, wanted, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (room == MAP_FAILED)
    return false;
  if (!cache) {
    room->used = sizeof *room;
    room->generation = generation;
  }
  room->size = wanted;
  cache = room;
  return true;
}

static struct shortcut *shortcut_at(size_t offset) {
  return (struct shortcut *)((char *)cache + offset);
}

static struct shortcut *shortcut_with(uint64_t key) {
  uint32_t offset = cache->buckets[key % BUCKETS];
  while (offset && shortcut_at(offset)->key != key)
    offset = shortcut_at(offset)->next;
  return offset ? shortcut_at(offset) : NULL;
}

struct search {
  uint64_t pc, sp, fp;
  unsigned suspected;
  bool is_exact;
  bool is_patched;           // so the code cannot have changed
  uint64_t key;              // where a search that has failed would have gone on
  const struct stack *stack; // the unwound stack, or NULL
  size_t checked;            // how many of its first slots lay on the way
};

static void slots_note_checked(struct search *search, const struct stack_slot *slots,
                               size_t count) {
  const struct stack *stack = search->stack;
  for (size_t i = 0; stack && i < count && search->checked < stack->slot_count; i++)
    search->checked += slots[i].address == stack->slots[search->checked].address;
}

static bool hit_fits(const struct hit *hit, const struct search *search) {
  return (search->is_exact ? hit->raised == search->suspected
                           : !(hit->raised & ~search->suspected)) &&
         (search->is_patched || !hit->stub || resume_stub_fits(hit->stub, search->pc));
}

// What lies in the slot, or else the frame pointer that shows it to be elsewhere.
static uint64_t slot_read(const struct stack_slot *slot, const struct search *search) {
  if (!slot->pointer)
    return *slot->address;
  const uint64_t pointer = slot->pointer_address ? *slot->pointer_address : search->fp;
  return pointer == slot->pointer ? *slot->address : pointer;
}

// A slot is read only after those before it have been found as they were, which shows it is there.
static struct hit *search_run(struct search *search) {
  search->key = hash_add(hash_add(0, search->pc), search->sp);
  for (struct shortcut *at; (at = shortcut_with(search->key));) {
    size_t same = 0;
    while (same < at->slot_count && slot_read(&at->slots[same], search) == at->slots[same].value)
      same++;
    if (same == at->slot_count && hit_fits(&at->hit, search))
      return &at->hit;
    slots_note_checked(search, at->slots, same);
    search->key = hash_add(hash_add(search->key, same + 1),
                           same < at->slot_count ? slot_read(&at->slots[same], search) : 0);
  }
  return NULL;
}

static const struct hit *search_cache(struct search *search) {
  return cache && cache->generation == generation ? search_run(search) : NULL;
}

const struct hit *shortcuts_find(const struct fault *fault, unsigned suspected, bool is_exact) {
  return search_cache(&(struct search){.pc = fault->pc,
                                       .sp = context_sp(fault->context),
                                       .fp = context_fp(fault->context),
                                       .suspected = suspected,
                                       .is_exact = is_exact});
}

const struct hit *shortcuts_find_at(uint64_t pc, uint64_t sp, uint64_t fp, unsigned raised) {
  return search_cache(&(struct search){
      .pc = pc, .sp = sp, .fp = fp, .suspected = raised, .is_exact = true, .is_patched = true});
}

void shortcuts_add(const struct fault *fault, const struct stack *stack, struct hit hit) {
  if (!cache_make_room(sizeof(struct shortcut) + stack->slot_count * sizeof *stack->slots))
    return;
  struct search search = {.pc = fault->pc,
                          .sp = context_sp(fault->context),
                          .fp = context_fp(fault->context),
                          .suspected = hit.raised,
                          .is_exact = true,
                          .stack = stack};
  struct hit *known = search_run(&search);
  if (known) {
    *known = hit;
    return;
  }
  const size_t count = stack->slot_count - search.checked;
  uint32_t *bucket = &cache->buckets[search.key % BUCKETS];
  struct shortcut *added = shortcut_at(cache->used);
  *added = (struct shortcut){search.key, *bucket, count, hit};
  memcpy(added->slots, stack->slots + search.checked, count * sizeof *stack->slots);
  *bucket = cache->used;
  cache->used += sizeof *added + count * sizeof *stack->slots;
}
