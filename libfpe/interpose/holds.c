#include "libfpe/interpose/holds.h"

#include "libfpe/fault/passed.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <stdatomic.h>

static _Thread_local struct {
  unsigned held;
  unsigned known;  // flags that were set already
  unsigned raised; // under the hold
  bool is_open;
  const void *counted_caller; // and its count, so that a hold in a loop looks for it once
  struct passed_file *count;
} hold;

static atomic_int open_holds;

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

void holds_set(unsigned held, const void *caller) {
  const unsigned meant = hold.raised & ~held;
  if (meant && (!hold.count || caller != hold.counted_caller))
    thread_call(count_find, (void *)caller);
  if (meant) {
    passed_add(hold.count, __builtin_popcount(meant));
    hold.count->is_partial = true; // a flag does not say how often
  }
  hold.raised &= held;
  hold.held = held;
  if (!held)
    holds_end_thread();
  holds_skip_flags();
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
}
