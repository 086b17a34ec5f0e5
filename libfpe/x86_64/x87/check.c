#include "libfpe/x86_64/x87/check.h"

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

enum { PATIENCE_MS = 2000, PARKING_SECONDS = 2 };

// A request's value points to one of these.
static atomic_int own_requests, exit_requests;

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
  if (unanswered == &exit_requests && context->uc_mcontext.gregs[REG_RAX] == -EINTR)
    syscall(SYS_nanosleep, &(struct timespec){.tv_sec = PARKING_SECONDS}, NULL);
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

void x87_check_all_threads(void) {
  x87_check();
  if (!unmask_left_any_masked())
    return;
  threads_each_other(exit_request_send);
  // A thread that is ending, or one of glibc's own, has signals blocked and never answers.
  for (int waited = 0; exit_requests > 0 && waited < PATIENCE_MS; waited++)
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}
