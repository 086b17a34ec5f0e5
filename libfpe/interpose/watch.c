// The calls through which a program reads or changes its floating-point environment. Each runs
// with our traps taken away, so it sees and does what it would without us.
#include "libfpe/interpose/watch.h"

#include "libfpe/defaults/java.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/holds.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"

#undef __USE_EXTERN_INLINES // or glibc 2.28 defines feraiseexcept() before we do
#include <fenv.h>
#include <stdatomic.h>
#include <string.h>

trap_set watch_leave(void) {
  rest_end();
  holds_read_flags();
  x87_check();
  x87_watch(0);
  trap_set enabled = traps_enabled();
  thread.own = enabled & (thread.own | ~process.watched);
  if (thread.own != enabled)
    traps_enable_only(thread.own);
  return thread.pause_depth ? thread.before_pause : enabled & process.watched;
}

// For each exception, the code that switched its trap on. Putting back a saved state does not
// count.
static const void *_Atomic setters[6];

static void setters_note(trap_set gained, const void *caller) {
  for (unsigned left = traps_simd(gained) | traps_x87(gained); left; left &= left - 1)
    atomic_compare_exchange_strong(&setters[__builtin_ctz(left)], &(const void *){NULL}, caller);
}

uint64_t watch_find_setter(unsigned raised) {
  unsigned own = raised & (traps_simd(thread.own) | traps_x87(thread.own));
  return own ? (uintptr_t)setters[__builtin_ctz(own)] : 0;
}

void watch_set(trap_set watching, const void *caller) {
  holds_set(traps_simd(thread.pause_depth ? process.watched : process.watched & ~watching), caller);
  x87_watch(0); // the program may have loaded an environment that was saved with our traps
  resume_note_flags(traps_simd(traps_raised()));
  setters_note(traps_enabled() & ~thread.own, caller);
  thread.own = traps_enabled();
  if (thread.pause_depth)
    thread.before_pause = watching;
  else if (watching & ~thread.own)
    traps_enable_only(thread.own | watching);
  if (!thread.pause_depth)
    x87_watch(traps_simd(watching));
}

static const char *gap_describe(void) {
  rest_end();
  bool unseen = !thread.pause_depth &&
                ((traps_raised() & process.watched & ~traps_enabled()) || holds_hide_something());
  // A virtual machine switches traps off for Java code, and our gates switch them on.
  if (java_is_running() ||
      (unseen && process.class == PROGRAM_INTERPRETER && !process_has_users_code()))
    return NULL;
  return unseen
             ? "switched traps off for good and raised a floating-point exception, which may not "
               "have been reported"
             : NULL;
}

static const char thread_gap[] =
    "had a thread that switched traps off for good, and so was not watched";

static void gap_tell(const char *gap) {
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  if (gap && !atomic_flag_test_and_set(&is_told))
    store_gap(process.executable, gap);
}

void watch_check_when_killed(void) {
  if (holds_are_open())
    gap_tell(thread_gap);
}

void watch_check_at_exit(bool is_last_thread) {
  x87_check();
  const char *gap = gap_describe();
  if (!gap && is_last_thread && holds_are_open_elsewhere())
    gap = thread_gap;
  holds_end_thread();
  holds_count_accesses();
  gap_tell(gap);
}

// A saved environment must also say what was held off when it was saved. That goes in the unused
// half-word after the x87 control word, which fenv_t, femode_t and libgfortran's state all have.
enum { MARK_OFFSET = 2, MARK = 0xfe00 };

static void mark_write(void *saved, trap_set watching) {
  uint16_t mark = MARK | traps_simd(process.watched & ~watching);
  if (process.watching)
    memcpy((char *)saved + MARK_OFFSET, &mark, sizeof mark);
}

trap_set watch_mark_read(const void *saved) {
  uint16_t mark = 0;
  if (saved != FE_DFL_ENV && saved != FE_NOMASK_ENV)
    memcpy(&mark, (const char *)saved + MARK_OFFSET, sizeof mark);
  unsigned held = (mark & ~TRAP_ALL) == MARK ? mark & TRAP_ALL : 0;
  return process.watched & ~traps_make(held, held);
}

trap_set watch_mark(void *saved, trap_set watching, trap_set afterwards) {
  mark_write(saved, watching);
  return afterwards;
}

static trap_set hold_open(trap_set watching, const void *caller) {
  holds_set(traps_simd(process.watched & ~watching), caller);
  holds_mark_open();
  return watching;
}

trap_set watch_open(trap_set watching, const void *caller) {
  hold_open(watching, caller);
  for (unsigned lost = traps_simd(thread.own & ~traps_enabled()); lost; lost &= lost - 1)
    setters[__builtin_ctz(lost)] = NULL;
  return watching;
}

static trap_set without(trap_set watching, int exceptions) {
  unsigned off = exceptions & FE_ALL_EXCEPT;
  return watching & ~traps_make(off, off);
}

// NOLINTBEGIN(readability-redundant-declaration)
// clang-format off
WATCH_AROUND(fegetexcept, (void), (), watching)
WATCH_AROUND(feenableexcept, (int which), (which), process.watched)
WATCH_AROUND(fedisableexcept, (int which), (which), watch_open(without(watching, which), caller))
WATCH_AROUND(feraiseexcept, (int which), (which), watching)
WATCH_AROUND(fesetexcept, (int which), (which), watching)
WATCH_AROUND(fesetexceptflag, (const fexcept_t *flags, int which), (flags, which), watching)
WATCH_AROUND(fegetenv, (fenv_t *saved), (saved), watch_mark(saved, watching, watching))
WATCH_AROUND(fegetmode, (femode_t *saved), (saved), watch_mark(saved, watching, watching))
WATCH_AROUND(feholdexcept, (fenv_t *saved), (saved), watch_mark(saved, watching, hold_open(0, caller)))
WATCH_AROUND(fesetenv, (const fenv_t *saved), (saved), watch_mark_read(saved))
WATCH_AROUND(feupdateenv, (const fenv_t *saved), (saved), watch_mark_read(saved))
WATCH_AROUND(fesetmode, (const femode_t *saved), (saved), watch_mark_read(saved))
// clang-format on
// NOLINTEND(readability-redundant-declaration)
