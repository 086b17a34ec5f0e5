#include "libfpe/x86_64/x87/check.h"

#include "libfpe/fault/store.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/x87/tripwire.h"
#include "libfpe/x86_64/x87/unmask.h"
#include "libfpe/x86_64/x87/x87.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 2000, PARKING_MS = 2000 };

// A request's value points to one of these.
static atomic_int own_requests, exit_requests;

// Whether the folder has a gap that says that the last check was never made.
enum debt { NOT_OWED, OWED, PAID };
static _Atomic enum debt debt;

static void debt_store(void *unused) {
  (void)unused;
  int saved_errno = errno;
  store_gap_in_advance("ended abruptly while its long double arithmetic was watched by flags "
                       "alone, so an exception may have been lost");
  errno = saved_errno;
}

void check_owe(void) {
  if (unmask_left_any_masked() &&
      atomic_compare_exchange_strong(&debt, &(enum debt){NOT_OWED}, OWED))
    thread_call(debt_store, NULL);
}

void x87_process_goes_on(void) {
  debt = NOT_OWED;
  check_owe();
}

static void millisecond_sleep(void) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void request_send(pid_t thread_id, atomic_int *unanswered) {
  siginfo_t request = {.si_signo = SIGFPE, .si_code = SI_QUEUE};
  request.si_value.sival_ptr = unanswered;
  ++*unanswered;
  if (syscall(SYS_rt_tgsigqueueinfo, process.pid, thread_id, SIGFPE, &request) != 0)
    --*unanswered;
}

bool check_is_request(const siginfo_t *info) {
  return info->si_signo == SIGFPE && info->si_code == SI_QUEUE &&
         (info->si_value.sival_ptr == &own_requests || info->si_value.sival_ptr == &exit_requests);
}

void check_answer(void *request, const ucontext_t *context) {
  atomic_int *unanswered = request;
  --*unanswered;
  // The thread would have slept until the process ended, and must not act on being woken.
  if (unanswered != &exit_requests || context->uc_mcontext.gregs[REG_RAX] != -EINTR)
    return;
  // A further request, such as one for its stack, parks it again.
  sigset_t pending;
  for (int waited = 0;
       waited < PARKING_MS && sigpending(&pending) == 0 && !sigismember(&pending, SIGFPE); waited++)
    millisecond_sleep();
}

void x87_check(void) {
  unsigned programs_own = traps_x87(thread.own);
  if ((traps_x87(traps_raised()) & x87_watched() & ~programs_own) && !thread.busy &&
      !process_is_borrowed()) {
    int saved_errno = errno;
    request_send(gettid(), &own_requests);
    errno = saved_errno;
  }
}

void x87_check_on_return(const ucontext_t *context) {
  if (!(context->uc_mcontext.fpregs->swd & x87_watched() & ~traps_x87(thread.own)) || thread.busy ||
      process_is_borrowed())
    return;
  signals_block_all(&(sigset_t){0});
  request_send(gettid(), &own_requests);
}

static void exit_request_send(pid_t thread_id) {
  request_send(thread_id, &exit_requests);
}

static void exit_requests_send(void *unused) {
  (void)unused;
  threads_each_other(exit_request_send);
}

void x87_check_other_threads(void) {
  if (thread.busy || process_is_borrowed())
    return;
  if (unmask_left_any_masked()) {
    thread_call(exit_requests_send, NULL);
    // A thread that is ending, or one of glibc's own, has signals blocked and never answers.
    for (int waited = 0; exit_requests > 0 && waited < PATIENCE_MS; waited++)
      millisecond_sleep();
  }
  if (atomic_exchange(&debt, PAID) == OWED)
    store_take_gap_back();
}

void x87_check_all_threads(void) {
  x87_check();
  x87_check_other_threads();
}
