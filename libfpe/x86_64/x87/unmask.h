// Decides when a process stops stepping, and which mode follows. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_UNMASK_H
#define LIBFPE_X86_64_X87_UNMASK_H

#include <stdbool.h>

// In the signal handler, before each step. May change x87_mode.
void unmask_count_step(void);

// Whether a thread may have a watched exception that is only in its flags.
bool unmask_left_any_masked(void);

#endif
