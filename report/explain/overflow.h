/* Why a stack has overflowed. */
#ifndef REPORT_EXPLAIN_OVERFLOW_H
#define REPORT_EXPLAIN_OVERFLOW_H

#include "common/record.h"
#include "report/finding.h"

/* Sets the `cause` and `fix` of a completed finding. `is_live` if this process was started by the
 * one that overflowed, and so has its limits. */
void overflow_explain(const struct fpe_record *record, bool is_live, finding *found, arena *memory);

#endif
