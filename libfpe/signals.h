// Keeps our handler in place and our signals unblocked, while the program sees its own handlers
// and its own mask. Everything here is async-signal-safe.
#ifndef FPE_SIGNALS_H
#define FPE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

void signals_start(void);

// Unblocks the signals that faults raise in this thread, noting those that were blocked.
void signals_unblock(void);

// Blocks every signal, for work that is normally done in our handler; and undoes that.
void signals_block_all(sigset_t *saved);
void signals_restore(const sigset_t *saved);

// What the program asked to happen on a signal.
struct sigaction signals_action(int number);

// Calls the program's handler from ours, as the kernel would have.
void signals_deliver(const struct sigaction *action, siginfo_t *info, ucontext_t *context);

// If the program has blocked this sent signal, makes it pending again and returns true.
bool signals_postpone(siginfo_t *info, ucontext_t *context);

// Has the process die of this signal as soon as our handler returns.
void signals_die(siginfo_t *info, ucontext_t *context);

static inline bool action_has_handler(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static inline bool signal_was_sent(const siginfo_t *info) {
  return info->si_code <= 0;
}

#endif
