/* What happened: a record's signal or runtime error, as a kind and a cause. */
#ifndef REPORT_EXPLAIN_EVENT_H
#define REPORT_EXPLAIN_EVENT_H

#include "common/record.h"
#include "report/finding.h"

/* Sets `kind`, and `cause` or what instruction_explain() sets. `channel` is as there. */
void event_explain(const struct fpe_record *record, int channel, finding *found, arena *memory);

#endif
