#include "libfpe/fault/later_hits.h"

#include "common/x86_64/follower.h"
#include "libfpe/fault/shortcuts.h"
#include "libfpe/memory.h"
#include "libfpe/patch/executable.h"
#include "libfpe/x86_64/context.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  MAX_STEPS = 1 << 16,
  STEP_SLOTS = 2 * MAX_STEPS,
  MAX_DESKS = 64,
  KNOWN_PAGES = 32,
  CREDIT_SLOTS = 16,
  // In instructions followed. A site may spend the allowance, and so much more for each hit.
  SHORT_TRAIL = 1000,
  ALLOWANCE = 100000000,
  ALLOWANCE_PER_HIT = 1000,
};

// Steps.

static const struct fpe_step *_Atomic steps[STEP_SLOTS];
static size_t step_count;

static const struct fpe_step *_Atomic *slot_find(uint64_t address) {
  size_t slot = hash_add(0, address) % STEP_SLOTS;
  while (steps[slot] && steps[slot]->address != address)
    slot = (slot + 1) % STEP_SLOTS;
  return &steps[slot];
}

static void lesson_learn(const struct fpe_lesson *lesson) {
  const struct fpe_step *_Atomic *slot = slot_find(lesson->step.address);
  if (step_count == MAX_STEPS || lesson->step.code_size > sizeof lesson->code ||
      (*slot && memcmp((*slot)->bytes, lesson->step.bytes, sizeof lesson->step.bytes) == 0))
    return;
  struct fpe_step *step =
      executable_allocate(sizeof *step + lesson->step.code_size, window_around(0));
  if (!step)
    return;
  *step = lesson->step;
  step->influence.code = (fpe_code *)memcpy(step + 1, lesson->code, step->code_size);
  *slot = step;
  step_count++;
}

void later_hits_learn(const void *lessons, size_t size) {
  sigset_t mask;
  executable_lock(&mask);
  for (size_t i = 0; i < size / sizeof(struct fpe_lesson); i++)
    lesson_learn((const struct fpe_lesson *)lessons + i);
  executable_unlock(&mask);
}

// Where one thread follows one trail. More are made only while all are taken.

struct desk {
  struct fpe_follower follower;
  struct fpe_raw_fault fault;
  uint64_t readable_pages[KNOWN_PAGES];
};

static struct {
  _Alignas(64) atomic_bool is_taken;
  struct desk *desk;
} desks[MAX_DESKS];

static bool page_is_readable(struct desk *desk, uint64_t address) {
  const uint64_t page = address / MEMORY_PAGE;
  uint64_t *known = &desk->readable_pages[hash_add(0, page) % KNOWN_PAGES];
  if (*known != page)
    *known = memory_is_readable(address) ? page : 0;
  return *known;
}

// The overlay reads within one page at a time.
static size_t desk_read(void *context, uint64_t address, void *buffer, size_t size) {
  if (!page_is_readable(context, address))
    return 0;
  bytes_copy_unseen(buffer, address, size);
  return size;
}

// Code may have been unloaded or generated anew. It may also just have one of our patches.
static bool step_is_current(struct desk *desk, const struct fpe_step *step) {
  uint8_t bytes[sizeof step->bytes];
  if (page_is_readable(desk, step->address) &&
      page_is_readable(desk, step->address + step->length - 1) &&
      memcmp(step->bytes, (const void *)step->address, step->length) == 0)
    return true;
  return memory_read(step->address, bytes, step->length) == step->length &&
         memcmp(step->bytes, bytes, step->length) == 0;
}

static const struct fpe_step *desk_find_step(void *context, uint64_t address, enum fpe_fate *fate) {
  const struct fpe_step *step = *slot_find(address);
  if (step && step_is_current(context, step))
    return step;
  *fate = FPE_FATE_UNSUPPORTED;
  return NULL;
}

static struct desk *desk_make(const ucontext_t *context) {
  struct desk *desk = mmap(NULL, sizeof *desk, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (desk == MAP_FAILED)
    return NULL;
  context_describe(context, &desk->fault);
  desk->follower.fault = &desk->fault;
  desk->follower.find_step = desk_find_step;
  desk->follower.overlay.read = desk_read;
  desk->follower.overlay.context = desk;
  return desk;
}

static size_t desk_take(void) {
  static _Thread_local size_t last;
  while (atomic_exchange(&desks[last].is_taken, true))
    if ((last = (last + 1) % MAX_DESKS) == 0)
      syscall(SYS_sched_yield);
  return last;
}

static struct fpe_trail desk_follow(struct desk *desk, const struct fault *fault,
                                    const struct fpe_quest *quest) {
  struct fpe_trail trail;
  desk->fault.pc = fault->pc;
  context_load(fault->context, &desk->fault, &desk->follower.layers[FPE_VALUES]);
  memset(desk->readable_pages, 0, sizeof desk->readable_pages);
  fpe_follower_start(&desk->follower, quest, &trail);
  fpe_follower_finish(&desk->follower);
  fpe_follower_run(&desk->follower);
  return trail;
}

// Judging.

// The next hits of this thread in this call, which an earlier trail has followed to their end.
static _Thread_local struct credit {
  const struct site *site;
  uint64_t frame_end, hits;
} credits[CREDIT_SLOTS];

// Most results are gone within an iteration. Those that gather, as in the spare lanes of a sum, are
// followed all at once: one trail for each would take quadratic time.
static bool hit_follow(struct desk *desk, const struct fault *fault, const struct hit *hit,
                       struct credit *credit) {
  struct site *site = hit->site;
  struct fpe_quest quest = {
      .budget = SHORT_TRAIL, .frame_end = hit->frame_end, .returned = site->decision.returned};
  struct fpe_trail trail = desk_follow(desk, fault, &quest);
  if (trail.fate == FPE_FATE_TOO_LONG && !credit) // the reporter has seen the rest
    return true;
  if (trail.fate == FPE_FATE_TOO_LONG) {
    const uint64_t allowed = ALLOWANCE + ALLOWANCE_PER_HIT * site->header->count;
    const uint64_t spent = site->instructions_followed;
    quest.reach = FPE_REACH_OVERLAPPING_HITS;
    quest.budget = spent < allowed ? allowed - spent : 0;
    trail = desk_follow(desk, fault, &quest);
    site->instructions_followed += trail.instruction_count;
  }
  if (trail.fate != FPE_FATE_GONE || trail.was_in_variable)
    return false;
  if (credit && trail.later_hits)
    *credit = (struct credit){site, hit->frame_end, trail.later_hits};
  return true;
}

static bool hit_follow_at_desk(const struct fault *fault, const struct hit *hit,
                               struct credit *credit) {
  const size_t number = desk_take();
  struct desk **desk = &desks[number].desk;
  *desk = *desk ? *desk : desk_make(fault->context);
  const bool is_discarded = *desk && hit_follow(*desk, fault, hit, credit);
  desks[number].is_taken = false;
  return is_discarded;
}

static bool trap_is_late(const struct fault *fault) {
  return fault->pc != context_pc(fault->context);
}

bool later_hit_is_discarded(const struct fault *fault, const struct hit *hit) {
  struct credit *credit = &credits[(uintptr_t)hit->site / sizeof *hit->site % CREDIT_SLOTS];
  if (credit->hits && credit->site == hit->site && credit->frame_end == hit->frame_end) {
    credit->hits--;
    return true;
  }
  return !trap_is_late(fault) && hit_follow_at_desk(fault, hit, credit);
}

// The results of a vector function depend on its arguments alone.
bool judged_hit_is_still_discarded(const struct fault *fault, const struct hit *hit) {
  return trap_is_late(fault) || hit->site->decision.returned.inner.checked_lanes ||
         hit_follow_at_desk(fault, hit, NULL);
}

void later_hits_forget(void) {
  memset(credits, 0, sizeof credits);
  for (size_t i = 0; i < MAX_DESKS; i++)
    if (desks[i].is_taken) { // by a thread that is gone, in the middle of a trail
      desks[i].desk = NULL;
      desks[i].is_taken = false;
    }
}
