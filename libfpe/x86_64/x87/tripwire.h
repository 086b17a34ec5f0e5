// What watching changes in the x87's control and status words. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_TRIPWIRE_H
#define LIBFPE_X86_64_X87_TRIPWIRE_H

#include "common/exceptions.h"

#include <stdbool.h>
#include <ucontext.h>

enum x87_mode { X87_STEPPING, X87_UNMASKED, X87_MASKED }; // x87.h describes them
extern _Atomic enum x87_mode x87_mode;

// The exceptions that this thread watches.
unsigned x87_watched(void);

// The exceptions whose trap is waiting to be delivered.
static inline unsigned x87_pending(const struct _libc_fpstate *state) {
  return state->swd & ~state->cwd & TRAP_ALL;
}

// Whether no x87 instruction has computed anything since the tripwire was set.
bool tripwire_is_untouched(const struct _libc_fpstate *state);

// Takes the tripwire away, or what the program has left of it.
void tripwire_remove(struct _libc_fpstate *state);

// Counts `flags` as accounted for.
void x87_flags_settle(struct _libc_fpstate *state, unsigned flags);

// Settles the watched flags, and sets the words as the mode needs them. Does nothing while one of
// the program's own traps is pending.
void x87_arm(struct _libc_fpstate *state);

#endif
