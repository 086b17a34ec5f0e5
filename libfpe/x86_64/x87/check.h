// A thread's flags are checked in its signal handler, where a finding can be made. It is asked to
// with a SIGFPE that says so. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_CHECK_H
#define LIBFPE_X86_64_X87_CHECK_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

bool check_is_request(const siginfo_t *info);

// Tells the thread that asked that the check is done. `request` is the signal's value.
void check_answer(void *request, const ucontext_t *context);

// After a change of mode. If exceptions may be in flags alone, the run cannot pass until
// x87_check_other_threads() has been called.
void check_owe(void);

#endif
