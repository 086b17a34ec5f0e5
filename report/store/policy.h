/* What becomes of a fault while its process waits: it is reported, suppressed or ignored. */
#ifndef REPORT_STORE_POLICY_H
#define REPORT_STORE_POLICY_H

#include "report/explain/judge.h"

/* Takes a finding from explain_site(), marks it with the run's suppressions, and sets the
 * decision's `action` and `largest_count`. Calls explain_cause() if it may come to be shown. */
void policy_decide(const struct fpe_record *record, const consultation *live, finding *found,
                   arena *memory);

#endif
