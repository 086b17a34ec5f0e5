// Origins whose stack may go on in a script. Having Python write its calls takes long, so the IDs
// are remembered. `key` is a hash of all else that tells the origin from others. Async-signal-safe.
#ifndef LIBFPE_ORIGINS_NAMES_H
#define LIBFPE_ORIGINS_NAMES_H

#include "libfpe/origins/ledger.h"

// Whether the origin is known, with the script where this thread has it now. Uses only general
// registers.
bool names_recall(uint64_t key, uint64_t *id);

// As ledger_add_stack(), with the script's calls added. Within thread_call().
uint64_t names_enter(uint64_t key, const struct stack *stack, struct origin_facts facts);

#endif
