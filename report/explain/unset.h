/* Values that look as if they were never set: what an earlier call left in memory. */
#ifndef REPORT_EXPLAIN_UNSET_H
#define REPORT_EXPLAIN_UNSET_H

#include "common/record.h"
#include "report/finding.h"
#include "symbolize/activation.h"

/* A sentence that says what the value looks like, or NULL if there is nothing odd about it. */
const char *unset_explain(const struct fpe_record *record, const scalar *value, arena *memory);

/* For a bad access that no note blames on such a value yet, notes a register that holds one: a
 * pointer, an index or a loop bound. */
void unset_note_registers(const struct fpe_record *record, finding *found, arena *memory);

#endif
