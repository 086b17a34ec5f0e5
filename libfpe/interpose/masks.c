// The calls with which glibc changes a mask or an action without passing through sigprocmask() or
// sigaction(). Any long double instruction would end a thread that had really blocked SIGFPE.
#include "libfpe/hooks.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/x87/x87.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// BSD's masks are the first 32 signals.
static int old_mask_change(int how, int mask) {
  sigset_t set, old;
  sigemptyset(&set);
  memcpy(&set, &mask, sizeof mask);
  if (sigprocmask(how, &set, &old) != 0)
    return -1;
  memcpy(&mask, &old, sizeof mask);
  return mask;
}

EXPORTED int sigblock(int mask) {
  return old_mask_change(SIG_BLOCK, mask);
}

EXPORTED int sigsetmask(int mask) {
  return old_mask_change(SIG_SETMASK, mask);
}

EXPORTED int siggetmask(void) {
  return old_mask_change(SIG_BLOCK, 0);
}

static int one_change(int how, int number) {
  sigset_t set;
  sigemptyset(&set);
  return sigaddset(&set, number) == 0 ? sigprocmask(how, &set, NULL) : -1;
}

EXPORTED int sighold(int number) {
  return one_change(SIG_BLOCK, number);
}

EXPORTED int sigrelse(int number) {
  return one_change(SIG_UNBLOCK, number);
}

EXPORTED int sigignore(int number) {
  return sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

EXPORTED sighandler_t ssignal(int number, sighandler_t handler) {
  return signal(number, handler);
}

EXPORTED sighandler_t bsd_signal(int number, sighandler_t handler);
sighandler_t bsd_signal(int number, sighandler_t handler) {
  return signal(number, handler);
}

// It ends in a tail call, since the call may be vfork or clone. A `how` that is not valid is a way
// to test an address, and changes nothing.
EXPORTED long system_call(long number, long a, long b, long c, long d, long e,
                          long f) __asm__("syscall");
long system_call(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_rt_sigprocmask && (!b || (unsigned)a <= SIG_SETMASK) && process.watching &&
      !thread.busy && !process_is_borrowed())
    return signals_change_mask_raw(a, b, c, d);
  return NEXT(syscall)(number, a, b, c, d, e, f);
}

static void context_prepare(const ucontext_t *to) {
  signals_leave_out((sigset_t *)&to->uc_sigmask);
  x87_check(); // the context brings its own flags
  if (fpe_poison_enter_context)
    fpe_poison_enter_context(to);
}

// These end in tail calls: a context may be resumed twice, when a frame of ours would be gone.

EXPORTED int setcontext(const ucontext_t *to) {
  context_prepare(to);
  return NEXT(setcontext)(to);
}

EXPORTED int swapcontext(ucontext_t *restrict from, const ucontext_t *restrict to) {
  context_prepare(to);
  return NEXT(swapcontext)(from, to);
}
