// Which traps are on in a thread: those that the program asked for, and those that we watch.
#ifndef LIBFPE_INTERPOSE_WATCH_H
#define LIBFPE_INTERPOSE_WATCH_H

#include "libfpe/interpose/holds.h"
#include "libfpe/interpose/next.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/state.h"

// Takes our traps away, so that the registers are as the program believes. Returns them.
trap_set watch_leave(void);

// Takes what is on now as the program's own, and adds `watching` unless the thread is paused.
// What is left out is held off, by the code at `caller`.
void watch_set(trap_set watching, const void *caller);

// If this thread's program itself traps one of `raised`, the return address of the call that
// switched that on; or else 0. Async-signal-safe.
uint64_t watch_find_setter(unsigned raised);

// At the end of a thread or the process: leaves a gap if an exception may have gone unseen.
void watch_check_at_exit(bool is_last_thread);

// The same before a signal ends the process, when no thread's flags can be read. Async-signal-safe.
void watch_check_when_killed(void);

// Defines the function `name`, to run with our traps taken away and then go on watching
// `afterwards`. That may use `watching`, the earlier set, and `caller`.
#define WATCH_AROUND(name, parameters, arguments, afterwards)                                      \
  EXPORTED int name parameters;                                                                    \
  int name parameters {                                                                            \
    static void *next;                                                                             \
    __typeof__(name) *real = NEXT_IN(next, name);                                                  \
    const void *caller = __builtin_return_address(0);                                              \
    trap_set watching = watch_leave();                                                             \
    (void)watching;                                                                                \
    int result = real arguments;                                                                   \
    holds_skip_flags();                                                                            \
    watch_set(afterwards, caller);                                                                 \
    return result;                                                                                 \
  }

// For `afterwards`. The first notes in a saved environment what was being watched, and gives its
// last argument; the second gives what was noted. The third is for a hold that has no scope.
trap_set watch_mark(void *saved, trap_set watching, trap_set afterwards);
trap_set watch_mark_read(const void *saved);
trap_set watch_open(trap_set watching, const void *caller);

#endif
