/* What a finding says of the process that had it. Results live in `memory`. */
#ifndef REPORT_EXPLAIN_INVOCATION_H
#define REPORT_EXPLAIN_INVOCATION_H

#include "common/options.h"
#include "common/record.h"
#include "report/finding.h"

finding_process process_describe(const struct fpe_record *record, arena *memory);

/* The command line that runs it again as far as the finding, or NULL if that is not known. */
const char *process_reproduce(const struct fpe_record *record, const finding *found, arena *memory);

/* The options that the process ran with, in `memory`. */
struct options *process_options(const struct fpe_record *record, arena *memory);

#endif
