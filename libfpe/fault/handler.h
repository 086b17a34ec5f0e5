// Decides what each signal means, and what happens to the program afterwards.
#ifndef LIBFPE_FAULT_HANDLER_H
#define LIBFPE_FAULT_HANDLER_H

#include <signal.h>
#include <ucontext.h>

void handler_on_signal(int number, siginfo_t *info, void *context);

// At the start of any signal: forgets a fault whose handler was left by longjmp().
void handler_forget_abandoned(const ucontext_t *context);

// If the program's own handler is ending the process, reports the fault that it was handling.
void handler_before_exit(void);

// In the child of fork().
void handler_forget_parent(void);

#endif
