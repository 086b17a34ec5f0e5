/* What a finding says of the faulting instruction: its kind and lanes, the verdict and the fix.
 * `channel` is the descriptor of common/channel.h, or -1 if the process is gone. */
#ifndef REPORT_EXPLAIN_INSTRUCTION_H
#define REPORT_EXPLAIN_INSTRUCTION_H

#include "report/explain/judge.h"

/* Sets the decision's `length` and `displacement_offset`. */
void instruction_measure(const struct fpe_record *record, struct fpe_decision *decision);

/* For any signal sets `instruction`. For a SIGFPE that an instruction raised, also sets `kind`,
 * `lane_count`, `lanes` or `cause`, and a note on an unset operand. It is quick.
 */
void instruction_explain(const struct fpe_record *record, int channel, finding *found,
                         arena *memory);

/* For a floating-point fault sets `verdict`, `verdict_reason`, `fix` and any note on flush-to-zero;
 * for an integer division, only `fix`. Call it after finding_complete(). It usually takes
 * milliseconds, and never more than seconds. `live` is NULL if the process is gone. */
void instruction_judge(const struct fpe_record *record, const consultation *live, finding *found,
                       arena *memory);

#endif
