/* A raw record to a finding. */
#ifndef REPORT_EXPLAIN_EXPLAIN_H
#define REPORT_EXPLAIN_EXPLAIN_H

#include "report/explain/judge.h"
#include "symbolize/symbolizer.h"

/* `channel` is the descriptor of common/channel.h, or -1 if the process is gone. */

/* The quick part: the kind, the lanes and the frames, which is enough to match suppressions. */
finding explain_site(const struct fpe_record *record, int channel, symbolizer *modules,
                     arena *memory);

/* The rest, for a finding that will be shown: the verdict, the fix and how to reproduce it.
 * `live` is NULL if the process is gone. */
void explain_cause(const struct fpe_record *record, const consultation *live, finding *found,
                   arena *memory);

#endif
