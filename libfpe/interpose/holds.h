// A program may hold its traps off, with feholdexcept(), fedisableexcept() or a pause, and ours are
// then off too. What it raises meanwhile is known only by the sticky flags. If the hold ends, that
// was meant, and is counted as passed over. If it never does, the thread was not watched.
// Async-signal-safe. Sets are of enum trap, for both units together.
#ifndef LIBFPE_INTERPOSE_HOLDS_H
#define LIBFPE_INTERPOSE_HOLDS_H

#include "libfpe/x86_64/general_registers.h"

#include <stdbool.h>

// Around each call that may change the flags: notes those raised under a hold, and then takes the
// flags as they are for known.
void holds_read_flags(void);
void holds_skip_flags(void);

// Says which exceptions this thread holds off from now on, and where the call came from.
void holds_set(unsigned held, const void *caller);

// The same for a hold that a patched instruction begins and ends. The first reads the flags, and
// gives what is held so. The second says what is from now on. They only note what was passed
// over, and the third counts that.
GENERAL_REGISTERS_ONLY unsigned holds_before_access(unsigned flags);
GENERAL_REGISTERS_ONLY void holds_after_access(unsigned held, unsigned flags);
void holds_count_accesses(void);

// Whether something was raised under this thread's present hold.
bool holds_hide_something(void);

// Says that this thread's hold has no scope that must end it.
void holds_mark_open(void);

// At the end of a thread, and of the process: whether another thread has such a hold.
void holds_end_thread(void);
bool holds_are_open_elsewhere(void);

// Whether any thread has one.
bool holds_are_open(void);

// In the child of fork().
void holds_forget_other_threads(void);

#endif
