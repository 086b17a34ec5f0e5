// An instruction that keeps faulting is patched, so that a hit which would only be counted costs no
// signal. Each hit is still matched to its own kind and stack; any other traps as before. The patch
// goes when the instruction has become quiet. Async-signal-safe.
#ifndef LIBFPE_FAULT_HOT_H
#define LIBFPE_FAULT_HOT_H

#include "libfpe/fault/sites.h"

// In the handler, for each SSE or AVX hit that is resumed. Now and then it gives true, and the next
// should be called.
bool hot_is_due(const struct hit *hit);

// `fatal_handler` is the program's for SIGFPE if that would only end it, and otherwise SIG_DFL.
// An instruction that cannot be patched goes on trapping.
void hot_patch(const struct fault *fault, const struct hit *hit, sighandler_t fatal_handler);

// In a copy of the process that must not take a breakpoint: patches stay as they are.
void hot_freeze(void);

#endif
