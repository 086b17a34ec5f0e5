// Keeps our handler in place and our signals unblocked, while the program sees its own handlers
// and its own mask. Everything here is async-signal-safe.
#ifndef LIBFPE_INTERPOSE_SIGNALS_H
#define LIBFPE_INTERPOSE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

// Takes over the signals that faults raise. May be called again, to take them back.
void signals_start(void);

// Unblocks the signals that faults raise in this thread, noting those that were blocked.
void signals_unblock(void);

// The system call rt_sigprocmask, with its arguments and result, but those signals stay unblocked.
long signals_change_mask_raw(long how, long set, long old_set, long size);

// Takes those signals out of a mask that is about to be set.
void signals_leave_out(sigset_t *mask);

// Blocks every signal, for work that is normally done in our handler; and undoes that.
void signals_block_all(sigset_t *saved);
void signals_restore(const sigset_t *saved);

// Unblocks the signals that a bad address raises.
void signals_allow_bad_access(void);

// A new program inherits an ignored signal, but not our handler in its place. Really ignores those
// that the program has, if this is the only thread, and gives them; the second undoes that.
uint64_t signals_ignore_for_exec(void);
void signals_catch_again(uint64_t ignored);

// What the program asked to happen on a signal.
struct sigaction signals_action(int number);
sighandler_t signals_handler(int number); // uses only general registers

// Calls the program's handler from ours, as the kernel would have, but with SIGFPE and SIGTRAP
// unblocked: traps are on in it.
void signals_deliver(const struct sigaction *action, siginfo_t *info, ucontext_t *context);

// Whether the program believes that this thread has the signal blocked.
bool signal_is_blocked(int number);

// Makes a sent signal pending again. The second also blocks it, from the handler's return on.
void signals_send_again(siginfo_t *info);
void signals_postpone(siginfo_t *info, ucontext_t *context);

// Steps aside: as soon as our handler returns, the kernel itself applies `action` to this signal.
void signals_hand_over(const struct sigaction *action, siginfo_t *info, ucontext_t *context);

static inline bool action_has_handler(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static inline bool signal_was_sent(const siginfo_t *info) {
  return info->si_code <= 0;
}

#endif
