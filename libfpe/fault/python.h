// The Python calls that the running thread is in.
#ifndef LIBFPE_FAULT_PYTHON_H
#define LIBFPE_FAULT_PYTHON_H

#include "common/text.h"

enum { PYTHON_MAX_STACK = 16384 };

// Adds them, innermost first, as lines of the form `  File "PATH", line N in NAME`. Adds nothing in
// a process without CPython. Async-signal-safe, within thread_call(), even if the interpreter has
// crashed.
void python_add_stack(struct text *lines);

#endif
