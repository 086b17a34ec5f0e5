/* Tells a library's deliberate infinity or NaN from a fault. */
#ifndef REPORT_EXPLAIN_DELIBERATE_H
#define REPORT_EXPLAIN_DELIBERATE_H

#include "common/record.h"
#include "report/finding.h"

/* Whether the exception is in a library's module, which raises it whatever its input is. */
bool deliberate_by_constants(const struct fpe_record *record, const finding *found);

#endif
