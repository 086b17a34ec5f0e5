/* For an exception inside a math library: the operation that the user wrote, in place of the dummy
 * one with which the library raises it. */
#ifndef REPORT_EXPLAIN_CALL_H
#define REPORT_EXPLAIN_CALL_H

#include "common/record.h"
#include "report/finding.h"
#include "symbolize/activation.h"

/* After finding_complete(). If the call can be told, sets `operation` and `called`; and if an
 * argument can, also `instruction`, `lanes` and `lane_count`. */
void call_explain(const struct fpe_record *record, const machine *process, finding *found,
                  arena *memory);

/* Whether the blamed line reads a variable that holds complex numbers. */
bool call_line_is_complex(const finding *found);

#endif
