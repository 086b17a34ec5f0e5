// Finds a guard (common/x86_64/guard.h) for a site whose hit is discarded.
#ifndef TRAPS_X86_64_GUARD_H
#define TRAPS_X86_64_GUARD_H

#include "common/x86_64/guard.h"
#include "traps/x86_64/follow.h"

// `pursuit` is the site's. `returns_nothing` if its function is known to have no result. Gives all
// zeros if there is none.
struct fpe_guard fpe_guard_find(struct fpe_pursuit *pursuit, const struct fpe_fault_site *site,
                                struct fpe_returned returned, bool returns_nothing);

// What the instruction overwrites. Unknown if it is not one of SSE or AVX on their own registers.
struct fpe_outcome fpe_outcome_of(const struct fpe_instruction *instruction);

#endif
