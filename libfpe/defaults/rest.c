#include "libfpe/defaults/rest.h"

#include "common/libraries.h"
#include "libfpe/defaults/classes.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/hot_stub.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HITS_BEFORE_RESTING = 10000, MOST_RESTING = 256, WAKE_ATTEMPTS = 5000 };

static _Atomic pid_t resting[MOST_RESTING]; // the threads' IDs, and 0 in a free place

static bool list_replace(pid_t old, pid_t new) {
  for (size_t i = 0; i < MOST_RESTING; i++)
    if (atomic_compare_exchange_strong(&resting[i], &(pid_t){old}, new))
      return true;
  return false;
}

static void list_leave(void) {
  thread.is_resting = false;
  list_replace((pid_t)syscall(SYS_gettid), 0);
}

// The x87 goes on trapping: its traps arrive late, so they cannot be switched at any moment.
static trap_set traps_at_rest(void) {
  return traps_make(traps_simd(process.watched & ~thread.own), 0);
}

// The signal that ends a rest interrupts a waiting call. Other interpreters make the call again,
// but Perl's sleep() would return early.
bool rest_consider(ucontext_t *context, struct passed_file *count) {
  if (++thread.tolerated_hits < HITS_BEFORE_RESTING ||
      string_starts_with(file_name(process.executable), "perl") || process_has_users_code() ||
      (!thread.is_resting && !list_replace(0, (pid_t)syscall(SYS_gettid))))
    return false;
  // A thread that has loaded the user's code meanwhile may have missed us in the list.
  if (process_has_users_code()) {
    list_leave();
    return false;
  }
  thread.is_resting = true;
  count->is_partial = true;
  traps_disable_in(context, traps_at_rest());
  return true;
}

void rest_end(void) {
  if (!thread.is_resting)
    return;
  list_leave();
  traps_enable_only(traps_enabled() | traps_at_rest());
}

static void thread_wake(_Atomic pid_t *entry) {
  const pid_t id = *entry;
  siginfo_t info = {.si_signo = SIGFPE, .si_code = SI_QUEUE};
  info.si_value.sival_ptr = resting;
  for (int attempt = 0; id && *entry == id; attempt++) {
    if (attempt == WAKE_ATTEMPTS) {
      store_gap(process.executable,
                "had a thread that was not watched when native code was loaded");
      *entry = 0;
    } else if (syscall(SYS_rt_tgsigqueueinfo, getpid(), id, SIGFPE, &info) != 0 && errno == ESRCH) {
      *entry = 0;
    } else {
      nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
  }
}

void rest_end_all(void) {
  int saved_errno = errno;
  for (size_t i = 0; i < MOST_RESTING; i++)
    if (resting[i] && process_has_users_code()) {
      rest_end();
      thread_wake(&resting[i]);
    }
  errno = saved_errno;
}

// libm and we may be about to put back the masks that were saved, so the next attempt must do.
bool rest_takes(const siginfo_t *info, ucontext_t *context) {
  if (info->si_signo != SIGFPE || info->si_code != SI_QUEUE || info->si_value.sival_ptr != resting)
    return false;
  const char *path = module_path_at(context_pc(context), NULL);
  if (module_is_ours(context_pc(context)) || hot_stub_is_masking() || path_is_libm(path))
    return true;
  if (thread.is_resting)
    traps_enable_simd_in(context, traps_simd(traps_at_rest()));
  list_leave();
  return true;
}

void rest_forget(void) {
  rest_end();
  for (size_t i = 0; i < MOST_RESTING; i++)
    resting[i] = 0;
}
