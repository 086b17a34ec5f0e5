// This process's side of common/ledger.h. Async-signal-safe, and free of locks. Without the option
// `out` there is no ledger, and nor is there where it cannot be written; IDs are the same anyway.
#ifndef LIBFPE_POISON_LEDGER_H
#define LIBFPE_POISON_LEDGER_H

#include "common/poison.h"

#include <link.h>

// For each module as it is loaded, in one thread at a time.
void ledger_add_module(const struct dl_phdr_info *module);

// Enters an origin that has this process's addresses. Gives its ID, which is never 0.
uint64_t ledger_add_origin(const struct fpe_poison_origin *origin);

#endif
