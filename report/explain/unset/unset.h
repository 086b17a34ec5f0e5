/* Values that look as if they were never set: what an earlier call left in memory. */
#ifndef REPORT_EXPLAIN_UNSET_UNSET_H
#define REPORT_EXPLAIN_UNSET_UNSET_H

#include "common/record.h"
#include "report/finding.h"
#include "symbolize/activation.h"

/* A sentence that says what the value looks like, or NULL if there is nothing odd about it. */
const char *unset_explain(const struct fpe_record *record, const scalar *value, arena *memory);

/* Notes such values in the message, the blamed line and the registers of a completed finding. */
void unset_note_values(const struct fpe_record *record, finding *found, arena *memory);

#endif
