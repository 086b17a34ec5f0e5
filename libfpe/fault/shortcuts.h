// Unwinding takes microseconds. A thread knows a stack again, in nanoseconds and with no lock, by
// finding the same return addresses in the same places. Async-signal-safe.
#ifndef LIBFPE_FAULT_SHORTCUTS_H
#define LIBFPE_FAULT_SHORTCUTS_H

#include "common/hash.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/unwind.h"

void shortcuts_add(const struct fault *fault, const struct stack *stack, struct hit hit);

// An earlier hit of this thread with this instruction and stack, or NULL. It raised `suspected`,
// or, unless `is_exact`, a part of that. Valid until the next shortcuts_add().
const struct hit *shortcuts_find(const struct fault *fault, unsigned suspected, bool is_exact);

// The same, exactly, for a patched instruction. Uses only general registers.
const struct hit *shortcuts_find_at(uint64_t pc, uint64_t sp, uint64_t fp, unsigned raised);

// For all threads: an address may have come to mean other code.
void shortcuts_forget(void);

// As a thread ends: gives back its memory.
void shortcuts_release(void);

#endif
