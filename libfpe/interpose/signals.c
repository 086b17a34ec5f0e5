#include "libfpe/interpose/signals.h"

#include "libfpe/fault/handler.h"
#include "libfpe/fault/snapshot.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/general_registers.h"
#include "libfpe/x86_64/hot_stub.h"
#include "libfpe/x86_64/resume.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

// glibc's own sigaction(), which neither we nor the sanitizers intercept.
int __sigaction(int number, const struct sigaction *action, struct sigaction *old_action);

#define BIT(number) ((uint64_t)1 << ((number)-1))

// The kernel kills a thread that causes one of these while it is blocked.
#define CAUSED (BIT(SIGFPE) | BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGTRAP))
#define CAUGHT (CAUSED | BIT(SIGABRT))
// How a batch system ends a job. These go to relay() even if their action is the default.
#define ENDINGS (BIT(SIGTERM) | BIT(SIGXCPU))

// Valid for the signals in CAUGHT, and for any other whose real handler is relay().
static struct sigaction actions[NSIG];

// The kernel's part of a signal set.
static uint64_t *bits_of(sigset_t *set) {
  return (uint64_t *)set;
}

static uint64_t mask_change(int how, uint64_t bits) {
  uint64_t old = 0;
  NEXT(syscall)(SYS_rt_sigprocmask, how, &bits, &old, sizeof bits);
  return old;
}

void signals_unblock(void) {
  thread.hidden_blocked |= mask_change(SIG_UNBLOCK, CAUSED) & CAUSED;
}
// For the length of the call, the kernel has the mask that the program believes in.
long signals_change_mask_raw(long how, long set, long old_set, long size) {
  mask_change(SIG_BLOCK, thread.hidden_blocked);
  thread.hidden_blocked = 0;
  const long result = NEXT(syscall)(SYS_rt_sigprocmask, how, set, old_set, size);
  thread.hidden_blocked = mask_change(SIG_BLOCK, 0) & CAUSED; // before a pending one can arrive
  mask_change(SIG_UNBLOCK, CAUSED);
  return result;
}
void signals_leave_out(sigset_t *mask) {
  if (process.watching && (*bits_of(mask) & CAUSED))
    *bits_of(mask) &= ~CAUSED;
}
void signals_block_all(sigset_t *saved) {
  *bits_of(saved) = mask_change(SIG_BLOCK, UINT64_MAX);
}
void signals_allow_bad_access(void) {
  mask_change(SIG_UNBLOCK, BIT(SIGSEGV) | BIT(SIGBUS));
}
void signals_restore(const sigset_t *saved) {
  mask_change(SIG_SETMASK, *(const uint64_t *)saved);
}

// The kernel starts a handler with traps off, and siglongjmp() from it would leave them off.
static void handler_call(const struct sigaction *action, siginfo_t *info, ucontext_t *context,
                         int number) {
  struct resume_state interrupted = resume_state;
  struct site *guessed_site = thread.guessed_site;
  const uint64_t hidden_blocked = thread.hidden_blocked; // a handler's return restores the mask
  trap_set own = thread.own, hidden = thread.hidden_for_access;
  trap_set watching = (traps_enabled_in(context) | resume_masked() | hidden) & process.watched;
  resume_state = (struct resume_state){0};
  thread.own = thread.hidden_for_access = 0;
  if (!thread.pause_depth)
    traps_enable_only(watching);
  x87_watch(thread.pause_depth ? 0 : traps_simd(watching));
  action->sa_sigaction(number, info, context); // a one-argument handler ignores the others
  x87_hide();
  thread.own = own;
  thread.hidden_blocked = hidden_blocked;
  thread.hidden_for_access = hidden;
  thread.guessed_site = guessed_site;
  resume_state = interrupted;
}

static void relay_on(int number, siginfo_t *info, void *context) {
  struct sigaction action = actions[number];
  const bool has_detour = detour_lift();
  handler_forget_abandoned(context);
  mask_change(SIG_UNBLOCK, CAUSED); // sigsuspend() and ppoll() may have blocked them
  if (BIT(number) & ENDINGS) {
    int error = errno;
    if (action.sa_handler == SIG_DFL)
      x87_check_other_threads(); // first, since the snapshot leaves them deaf
    snapshot_on_signal(info, context, action.sa_handler == SIG_DFL);
    if (action.sa_handler == SIG_DFL)
      watch_check_when_killed();
    errno = error;
  }
  if (action_has_handler(&action)) {
    handler_call(&action, info, context, number);
  } else if ((BIT(number) & ENDINGS) && action.sa_handler == SIG_DFL) {
    x87_check_on_return(context);
    signals_hand_over(&action, info, context);
  }
  if (has_detour)
    detour_restore();
}

// The real handler of every signal that the program handles and we do not, and of ENDINGS.
static void relay(int number, siginfo_t *info, void *context) {
  (void)number;
  hot_stub_interrupt(relay_on, info, context);
}

static int action_install(int number, const struct sigaction *wanted) {
  struct sigaction real = *wanted;
  bool ignored_for_good = number == SIGABRT && wanted->sa_handler == SIG_IGN;
  if ((BIT(number) & CAUGHT) && !ignored_for_good) {
    real.sa_sigaction = handler_on_signal;
    real.sa_flags = SA_SIGINFO | SA_ONSTACK |
                    (action_has_handler(wanted) ? wanted->sa_flags & SA_RESTART : SA_RESTART);
    *bits_of(&real.sa_mask) = UINT64_MAX;
  } else if (action_has_handler(wanted)) {
    real.sa_sigaction = relay;
    real.sa_flags |= SA_SIGINFO;
  } else if ((BIT(number) & ENDINGS) && wanted->sa_handler == SIG_DFL && getpid() != 1) {
    // The first process of a container never gets a signal that it does not handle.
    real =
        (struct sigaction){.sa_sigaction = relay, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    *bits_of(&real.sa_mask) = ~CAUSED;
  }
  return __sigaction(number, &real, NULL);
}

void signals_start(void) {
  struct sigaction found;
  for (int number = 1; number < NSIG; number++)
    if ((BIT(number) & (CAUGHT | ENDINGS)) && __sigaction(number, NULL, &found) == 0 &&
        found.sa_sigaction != handler_on_signal && found.sa_sigaction != relay) {
      actions[number] = found;
      action_install(number, &found);
    }
  signals_unblock();
}

static _Thread_local bool has_company;

static void company_note(pid_t id) {
  (void)id;
  has_company = true;
}

// Another thread's fault would end the process while its signal is ignored. The child of vfork()
// has no other thread, and actions of its own.
uint64_t signals_ignore_for_exec(void) {
  uint64_t ignored = 0;
  struct sigaction real;
  for (uint64_t left = process.watching ? CAUSED : 0; left; left &= left - 1) {
    const int number = __builtin_ctzll(left) + 1;
    if (actions[number].sa_handler == SIG_IGN && __sigaction(number, NULL, &real) == 0 &&
        real.sa_sigaction == handler_on_signal)
      ignored |= BIT(number);
  }
  has_company = false;
  if (ignored)
    threads_each_other(company_note);
  if (has_company)
    return 0;
  for (uint64_t left = ignored; left; left &= left - 1)
    __sigaction(__builtin_ctzll(left) + 1, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
  return ignored;
}

void signals_catch_again(uint64_t ignored) {
  for (; ignored; ignored &= ignored - 1)
    action_install(__builtin_ctzll(ignored) + 1, &actions[__builtin_ctzll(ignored) + 1]);
}

struct sigaction signals_action(int number) {
  return actions[number];
}

GENERAL_REGISTERS_ONLY sighandler_t signals_handler(int number) {
  return actions[number].sa_handler;
}

void signals_deliver(const struct sigaction *action, siginfo_t *info, ucontext_t *context) {
  int number = info->si_signo;
  if (action->sa_flags & SA_RESETHAND)
    actions[number].sa_handler = SIG_DFL;
  uint64_t blocked = *bits_of(&context->uc_sigmask) | *(const uint64_t *)&action->sa_mask;
  blocked |= action->sa_flags & SA_NODEFER ? 0 : BIT(number);
  mask_change(SIG_SETMASK, blocked & ~(BIT(SIGFPE) | BIT(SIGTRAP)));
  handler_call(action, info, context, number);
  mask_change(SIG_BLOCK, UINT64_MAX);
  traps_enable_only(0);
}

static void signal_requeue(siginfo_t *info) {
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info) != 0)
    syscall(SYS_tgkill, getpid(), gettid(), info->si_signo);
}

bool signal_is_blocked(int number) {
  return thread.hidden_blocked & BIT(number);
}

void signals_send_again(siginfo_t *info) {
  if (info->si_code == SI_TKILL)
    signal_requeue(info);
  else
    kill(getpid(), info->si_signo);
}

void signals_postpone(siginfo_t *info, ucontext_t *context) {
  *bits_of(&context->uc_sigmask) |= BIT(info->si_signo);
  signals_send_again(info);
}

void signals_hand_over(const struct sigaction *action, siginfo_t *info, ucontext_t *context) {
  __sigaction(info->si_signo, action, NULL);
  *bits_of(&context->uc_sigmask) &= ~BIT(info->si_signo);
  signal_requeue(info);
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old_action) {
  if (!process.watching || number <= 0 || number >= NSIG)
    return __sigaction(number, action, old_action);
  struct sigaction old;
  if (__sigaction(number, NULL, &old) != 0)
    return -1;
  if (old.sa_sigaction == handler_on_signal || old.sa_sigaction == relay)
    old = actions[number];
  if (action && process_is_borrowed()) {
    if (__sigaction(number, action, NULL) != 0)
      return -1;
  } else if (action) {
    // relay() may run in another thread until the kernel has the new action, and then needs the
    // old.
    if (action_has_handler(action) || (BIT(number) & (CAUGHT | ENDINGS)))
      actions[number] = *action;
    if (action_install(number, action) != 0)
      return -1;
  }
  if (old_action)
    *old_action = old;
  return 0;
}

static sighandler_t handler_set(int number, sighandler_t handler, int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

// glibc's versions of these reach the kernel without passing through sigaction().

static uint64_t interrupting;

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
  bool interrupts = number > 0 && number < NSIG && (interrupting & BIT(number));
  return handler_set(number, handler, interrupts ? 0 : SA_RESTART);
}

EXPORTED int siginterrupt(int number, int interrupts) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) != 0)
    return -1;
  interrupting = interrupts ? interrupting | BIT(number) : interrupting & ~BIT(number);
  action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(number, &action, NULL);
}

// What signal() means under -std=c11.
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return handler_set(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

EXPORTED sighandler_t sysv_signal(int number, sighandler_t handler) {
  return __sysv_signal(number, handler);
}

EXPORTED sighandler_t sigset(int number, sighandler_t handler) {
  sigset_t one, old_mask;
  struct sigaction old;
  sigemptyset(&one);
  if (sigaddset(&one, number) != 0 || sigaction(number, NULL, &old) != 0 ||
      (handler != SIG_HOLD && handler_set(number, handler, 0) == SIG_ERR))
    return SIG_ERR;
  pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &old_mask);
  return sigismember(&old_mask, number) ? SIG_HOLD : old.sa_handler;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old_set) {
  if (!process.watching)
    return NEXT(pthread_sigmask)(how, set, old_set);
  uint64_t hidden = thread.hidden_blocked, named = 0;
  sigset_t real;
  if (set) {
    real = *set;
    named = *bits_of(&real) & CAUSED;
    if (how != SIG_UNBLOCK)
      *bits_of(&real) &= ~CAUSED;
    // First, because a postponed signal arrives during the call; and not in a child of vfork().
    uint64_t wanted = how == SIG_BLOCK     ? hidden | named
                      : how == SIG_UNBLOCK ? hidden & ~named
                      : how == SIG_SETMASK ? named
                                           : hidden;
    if (wanted != hidden && !process_is_borrowed())
      thread.hidden_blocked = wanted;
  }
  int error = NEXT(pthread_sigmask)(how, set ? &real : NULL, old_set);
  if (!error && old_set)
    *bits_of(old_set) |= hidden;
  return error;
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old_set) {
  int error = pthread_sigmask(how, set, old_set);
  if (error)
    errno = error;
  return error ? -1 : 0;
}
