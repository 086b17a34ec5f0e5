// glibc calls a timer's function in a thread of its own making with every signal blocked, where
// a trap would kill the program with no report.
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/process.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

// Never freed: the function may still be running when its timer is deleted.
static _Atomic(struct callback *) callbacks;

struct callback {
  void (*function)(union sigval);
  union sigval argument;
  struct callback *older;
};

static void callback_run(union sigval wrapped) {
  const struct callback *callback = wrapped.sival_ptr;
  signals_unblock();
  callback->function(callback->argument);
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
  static void *next;
  if (!process.watching || !event || event->sigev_notify != SIGEV_THREAD)
    return NEXT_IN(next, timer_create)(clock, event, timer);
  struct callback *callback = malloc(sizeof *callback);
  if (!callback)
    return -1;
  *callback =
      (struct callback){.function = event->sigev_notify_function, .argument = event->sigev_value};
  callback->older = atomic_exchange(&callbacks, callback);
  struct sigevent wrapped = *event;
  wrapped.sigev_notify_function = callback_run;
  wrapped.sigev_value.sival_ptr = callback;
  return NEXT_IN(next, timer_create)(clock, &wrapped, timer);
}
