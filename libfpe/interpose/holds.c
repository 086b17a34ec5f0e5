#include "libfpe/interpose/holds.h"

#include "libfpe/fault/passed.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <stdatomic.h>

static _Thread_local struct {
  unsigned held;
  unsigned by_access; // a part of `held`
  unsigned known;     // flags that were set already
  unsigned raised;    // under the hold
  bool is_open;
  const void *counted_caller; // and its count, so that a hold in a loop looks for it once
  struct passed_file *count;
} hold;

static atomic_int open_holds, uncounted;

static unsigned flags_read(void) {
  const trap_set raised = traps_raised();
  return traps_simd(raised) | traps_x87(raised);
}

void holds_read_flags(void) {
  if (hold.held)
    hold.raised |= flags_read() & hold.held & ~hold.known;
}

void holds_skip_flags(void) {
  if (hold.held)
    hold.known = flags_read();
}

static void count_find(void *caller) {
  hold.counted_caller = caller;
  hold.count =
      passed_open(PASSED_HELD, module_path_at((uintptr_t)caller, NULL) ?: process.executable);
}

static void count_add(const void *caller, int count) {
  if (!hold.count || caller != hold.counted_caller)
    thread_call(count_find, (void *)caller);
  passed_add(hold.count, count);
  hold.count->is_partial = true; // a flag does not say how often
}

void holds_set(unsigned held, const void *caller) {
  const unsigned meant = hold.raised & ~held;
  if (meant)
    count_add(caller, __builtin_popcount(meant));
  hold.raised &= held;
  hold.held = held;
  hold.by_access &= held;
  if (!held)
    holds_end_thread();
  holds_skip_flags();
}

GENERAL_REGISTERS_ONLY unsigned holds_before_access(unsigned flags) {
  hold.raised |= flags & hold.held & ~hold.known;
  return hold.by_access;
}

GENERAL_REGISTERS_ONLY void holds_after_access(unsigned held, unsigned flags) {
  hold.known = flags;
  if (held == hold.by_access)
    return;
  hold.held = (hold.held & ~hold.by_access) | held;
  hold.by_access = held;
  for (unsigned meant = hold.raised & ~hold.held; meant; meant &= meant - 1)
    uncounted++;
  hold.raised &= hold.held;
  const bool is_open = held || (hold.is_open && hold.held);
  open_holds += is_open - hold.is_open;
  hold.is_open = is_open;
}

void holds_count_accesses(void) {
  const int count = atomic_exchange(&uncounted, 0);
  if (count)
    count_add(NULL, count);
}

bool holds_hide_something(void) {
  holds_read_flags();
  return hold.raised;
}

void holds_mark_open(void) {
  open_holds += hold.held && !hold.is_open;
  hold.is_open = hold.held;
}

void holds_end_thread(void) {
  if (hold.is_open)
    open_holds--;
  hold.is_open = false;
}

bool holds_are_open_elsewhere(void) {
  return open_holds > hold.is_open;
}

bool holds_are_open(void) {
  return open_holds > 0;
}

void holds_forget_other_threads(void) {
  open_holds = hold.is_open;
  uncounted = 0;
}
