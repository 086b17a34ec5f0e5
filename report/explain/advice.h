/* The fix that a report ends with. Each is a sentence that follows "Fix: ". */
#ifndef REPORT_EXPLAIN_ADVICE_H
#define REPORT_EXPLAIN_ADVICE_H

#include "report/finding.h"
#include "traps/x86_64/lanes.h"

/* For an operation that the source may never have asked for: the flag that stops the compiler of
 * `place` from inventing such, if there is one that it does not have yet, and the guard in code. */
const char *advice_against_speculation(const frame *place, enum fpe_family family, arena *memory);

/* For a finding with its frames and verdict. `flush_setter` is as in the record. */
const char *advice_for_fault(const finding *found, const struct fpe_lanes *lanes,
                             const char *flush_setter, arena *memory);

#endif
