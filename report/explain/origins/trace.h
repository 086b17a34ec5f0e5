/* From the NaN that a finding is about to its origin. */
#ifndef REPORT_EXPLAIN_ORIGINS_TRACE_H
#define REPORT_EXPLAIN_ORIGINS_TRACE_H

#include "common/record.h"
#include "report/finding.h"

/* Whether the variables of this finding's frames should be searched for NaNs and infinities. */
bool trace_wants_variables(const struct fpe_record *record, const finding *found, arena *memory);

/* Offers an operand or a variable as what the finding is about. Returns whether it tells more than
 * those before it, and so is taken. */
bool trace_offer(finding *found, struct fpe_special special);

/* Sets what a completed finding has of origins, or notes the option that would find them. */
void trace_origin(const struct fpe_record *record, finding *found, arena *memory);

#endif
