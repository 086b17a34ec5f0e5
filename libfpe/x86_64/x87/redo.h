// Completing an x87 instruction that met an unmasked exception. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_REDO_H
#define LIBFPE_X86_64_X87_REDO_H

#include <ucontext.h>

// Gives the last instruction the effect that it would have had with exceptions masked.
void x87_redo(struct _libc_fpstate *state);

#endif
