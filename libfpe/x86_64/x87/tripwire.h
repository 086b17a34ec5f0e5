// What watching changes in the x87's control and status words. Async-signal-safe.
#ifndef LIBFPE_X86_64_X87_TRIPWIRE_H
#define LIBFPE_X86_64_X87_TRIPWIRE_H

#include "common/exceptions.h"

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum x87_mode { X87_STEPPING, X87_UNMASKED, X87_MASKED }; // x87.h describes them
extern _Atomic enum x87_mode x87_mode;

// After a denormal operand or an underflow, the default result cannot always be reconstructed.
enum { X87_UNMASKABLE = TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW };

// The exceptions that this thread watches.
unsigned x87_watched(void);

// The exceptions whose trap is waiting to be delivered.
static inline unsigned x87_pending(const struct _libc_fpstate *state) {
  return state->swd & ~state->cwd & TRAP_ALL;
}

// Whether no x87 instruction has computed anything since the tripwire was set.
bool tripwire_is_untouched(const struct _libc_fpstate *state);

// Whether a control word is that of the tripwire, and not the program's own.
bool tripwire_is_in(const struct _libc_fpstate *state, uint16_t control);

// Adds the traps of the unmasked mode, if that is the process's.
uint16_t x87_control_for_mode(uint16_t control);

// Takes the tripwire away, or what the program has left of it.
void tripwire_remove(struct _libc_fpstate *state);

// Counts `flags` as accounted for.
void x87_flags_settle(struct _libc_fpstate *state, unsigned flags);

// Settles the watched flags, and sets the words as the mode needs them. Does nothing while one of
// the program's own traps is pending.
void x87_arm(struct _libc_fpstate *state);

#endif
