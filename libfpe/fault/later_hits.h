// Judges the later hits of a site whose first was discarded, without the reporter: it follows each
// result as the reporter does (common/follow/trail.h), through the instructions that the reporter
// has taught it. Async-signal-safe, with every signal blocked. It takes no lock, and changes
// nothing of the program's.
#ifndef LIBFPE_FAULT_LATER_HITS_H
#define LIBFPE_FAULT_LATER_HITS_H

#include "libfpe/fault/sites.h"

// Copies the payload of FPE_REQUEST_TEACH. Calls must not overlap. What finds no room is dropped,
// which only leaves more hits to the reporter.
void later_hits_learn(const void *lessons, size_t size);

// Whether this hit is certainly discarded; if not, only the reporter can say more. `fault` has the
// registers as they are before the instruction, with the traps enabled. Ask once for each hit.
bool later_hit_is_discarded(const struct fault *fault, const struct hit *hit);

// Whether a hit that the reporter has just judged still starts on its trail. Other threads have run
// on meanwhile, and may have changed what decides the way.
bool judged_hit_is_still_discarded(const struct fault *fault, const struct hit *hit);

// In the child of fork().
void later_hits_forget(void);

#endif
