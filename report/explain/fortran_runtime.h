/* What the Fortran runtimes add to a finding: their messages, their frames, STOP, and arguments
 * that are absent. */
#ifndef REPORT_EXPLAIN_FORTRAN_RUNTIME_H
#define REPORT_EXPLAIN_FORTRAN_RUNTIME_H

#include "common/record.h"
#include "report/finding.h"
#include "symbolize/activation.h"

/* Refines a completed finding, and completes it again. `process` is NULL if it has gone. */
void fortran_explain(const struct fpe_record *record, const machine *process, finding *found,
                     arena *memory);

/* Once the verdict is known: says so if .and., .or. or merge() computed what was thrown away. */
void fortran_explain_discarded(finding *found, arena *memory);

/* Whether the finding is of the kind `stop`, and yet exit() was not called for a STOP statement. */
bool fortran_is_plain_exit(const finding *found);

#endif
