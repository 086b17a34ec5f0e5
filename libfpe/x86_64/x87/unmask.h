// Decides when a process stops stepping, and which mode follows. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_UNMASK_H
#define LIBFPE_X86_64_X87_UNMASK_H

// In the signal handler, before each step. May change x87_mode.
void unmask_count_step(void);

#endif
