// This process's side of common/ledger.h. Async-signal-safe, and free of locks. Without the option
// `out` there is no ledger, and nor is there where it cannot be written.
#ifndef LIBFPE_ORIGINS_LEDGER_H
#define LIBFPE_ORIGINS_LEDGER_H

#include "common/ledger.h"
#include "libfpe/fault/unwind.h"

#include <link.h>

// For each module as it is loaded, in one thread at a time.
void ledger_add_module(const struct dl_phdr_info *module);

size_t ledger_count_modules(void);

// A hash of what makes this job another than the last: its folder.
uint64_t ledger_job(void);

// Enters an origin of poison that has this process's addresses. Gives its ID, which is never 0,
// and is the same in any job and with no ledger.
uint64_t ledger_add_poison(const struct fpe_poison_origin *origin);

struct origin_facts {
  enum fpe_origin_source source;
  int32_t rank;
  const char *texts[LEDGER_TEXTS]; // each may be NULL
};

// Enters any other. Gives its ID, or 0 if the ledger does not have it: a tag that no reader can
// look up might be taken for another's.
uint64_t ledger_add_stack(const struct stack *stack, const struct origin_facts *facts);

// Has that give 0 from now on. Returns whether this is the first such call.
bool ledger_refuse_tags(void);

#endif
