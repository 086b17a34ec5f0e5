// The calls through which a program reads or changes its floating-point environment. Each runs
// with our traps taken away, so it sees and does what it would without us.
#include "libfpe/interpose/watch.h"

#include "libfpe/defaults/java.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"

#include <fenv.h>
#include <stdatomic.h>
#include <string.h>

trap_set watch_leave(void) {
  rest_end();
  x87_check();
  x87_watch(0);
  trap_set enabled = traps_enabled();
  thread.own = enabled & (thread.own | ~process.watched);
  if (thread.own != enabled)
    traps_enable_only(thread.own);
  return thread.pause_depth ? thread.before_pause : enabled & process.watched;
}

void watch_set(trap_set watching) {
  x87_watch(0); // the program may have loaded an environment that was saved with our traps
  resume_note_flags(traps_simd(traps_raised()));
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
  trap_set unseen = thread.pause_depth ? 0 : traps_raised() & process.watched & ~traps_enabled();
  // A virtual machine switches traps off for Java code, and our gates switch them on.
  if (java_is_running() ||
      (unseen && process.class == PROGRAM_INTERPRETER && !process_has_users_code()))
    return NULL;
  return unseen
             ? "switched traps off for good and raised a floating-point exception, which may not "
               "have been reported"
             : NULL;
}

void watch_check_at_exit(void) {
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  x87_check();
  const char *gap = gap_describe();
  if (gap && !atomic_flag_test_and_set(&is_told))
    store_gap(process.executable, gap);
}

// A saved environment must also say what was held off when it was saved. That goes in the unused
// half-word after the x87 control word, which fenv_t, femode_t and libgfortran's state all have.
enum { MARK_OFFSET = 2, MARK = 0xfe00 };

static void mark_write(void *saved, trap_set watching) {
  uint16_t mark = MARK | traps_simd(process.watched & ~watching);
  if (process.watching)
    memcpy((char *)saved + MARK_OFFSET, &mark, sizeof mark);
}

static trap_set mark_read(const void *saved) {
  uint16_t mark = 0;
  if (saved != FE_DFL_ENV && saved != FE_NOMASK_ENV)
    memcpy(&mark, (const char *)saved + MARK_OFFSET, sizeof mark);
  unsigned held = (mark & ~TRAP_ALL) == MARK ? mark & TRAP_ALL : 0;
  return process.watched & ~traps_make(held, held);
}

static trap_set saving(void *saved, trap_set watching, trap_set afterwards) {
  mark_write(saved, watching);
  return afterwards;
}

// Defines `name`, which goes on watching `afterwards`; that may use `watching`, the earlier set.
#define INTERPOSE(name, parameters, arguments, afterwards)                                         \
  EXPORTED int name parameters;                                                                    \
  int name parameters {                                                                            \
    static void *next;                                                                             \
    __typeof__(name) *real = NEXT_IN(next, name);                                                  \
    trap_set watching = watch_leave();                                                             \
    (void)watching;                                                                                \
    int result = real arguments;                                                                   \
    watch_set(afterwards);                                                                         \
    return result;                                                                                 \
  }

static trap_set without(trap_set watching, int exceptions) {
  unsigned off = exceptions & FE_ALL_EXCEPT;
  return watching & ~traps_make(off, off);
}

// NOLINTBEGIN(readability-redundant-declaration)
// clang-format off
INTERPOSE(fegetexcept, (void), (), watching)
INTERPOSE(feenableexcept, (int which), (which), process.watched)
INTERPOSE(fedisableexcept, (int which), (which), without(watching, which))
INTERPOSE(feraiseexcept, (int which), (which), watching)
INTERPOSE(fesetexcept, (int which), (which), watching)
INTERPOSE(fesetexceptflag, (const fexcept_t *flags, int which), (flags, which), watching)
INTERPOSE(fegetenv, (fenv_t *saved), (saved), saving(saved, watching, watching))
INTERPOSE(fegetmode, (femode_t *saved), (saved), saving(saved, watching, watching))
INTERPOSE(feholdexcept, (fenv_t *saved), (saved), saving(saved, watching, 0))
INTERPOSE(fesetenv, (const fenv_t *saved), (saved), mark_read(saved))
INTERPOSE(feupdateenv, (const fenv_t *saved), (saved), mark_read(saved))
INTERPOSE(fesetmode, (const femode_t *saved), (saved), mark_read(saved))

// libgfortran writes the registers itself. These return nothing, which a caller cannot tell.
INTERPOSE(_gfortran_set_fpe, (int which), (which), process.watched)
INTERPOSE(_gfortran_ieee_procedure_entry, (void *saved), (saved), saving(saved, watching, watching))
INTERPOSE(_gfortran_ieee_procedure_exit, (void *saved), (saved), mark_read(saved))
INTERPOSE(__ieee_exceptions_MOD_ieee_set_flag, (void *flag, void *value), (flag, value), watching)
// clang-format on
// NOLINTEND(readability-redundant-declaration)
