// Each exception costs a signal, and an interpreter may have millions. While a process has none of
// the user's native code, a thread that has had many rests: it stops trapping, and so counting.
#ifndef LIBFPE_DEFAULTS_REST_H
#define LIBFPE_DEFAULTS_REST_H

#include "libfpe/fault/passed.h"

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

// In the handler, for each SSE or AVX exception that is passed over into `count`. Returns whether
// the thread has begun to rest, in which case the instruction needs no help to finish.
bool rest_consider(ucontext_t *context, struct passed_file *count);

// Ends the calling thread's rest, if it has one.
void rest_end(void);

// When a module has been loaded, and before its code runs: if it is the user's, ends every thread's
// rest. A thread that does not wake fails the run.
void rest_end_all(void);

// Offered each signal. Returns whether rest_end_all() sent it, and so it is dealt with.
bool rest_takes(const siginfo_t *info, ucontext_t *context);

// In the child of fork().
void rest_forget(void);

#endif
