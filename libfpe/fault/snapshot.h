// Records where each thread is when the process is told to stop, or the job's time has run out.
// Async-signal-safe.
#ifndef LIBFPE_FAULT_SNAPSHOT_H
#define LIBFPE_FAULT_SNAPSHOT_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

// At start-up, and in the child of fork(): sets the timer for the option `deadline`.
void snapshot_start(void);

// For SIGTERM and SIGXCPU, before the program's own action. If that `is_fatal`, the other threads
// stay where they are. If not, those that a signal would wake from a sleep are left out.
void snapshot_on_signal(const siginfo_t *info, ucontext_t *context, bool is_fatal);

// Offered each signal. Returns whether it was the timer's, or a request for this thread's place.
bool snapshot_claim_signal(const siginfo_t *info, ucontext_t *context);

#endif
