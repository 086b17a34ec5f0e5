/* A finding's verdict: what traps/verdict/ needs to know of the program, and what it concludes. */
#ifndef REPORT_EXPLAIN_JUDGE_H
#define REPORT_EXPLAIN_JUDGE_H

#include "report/finding.h"
#include "traps/verdict/verdict.h"

/* The exchange with a process that waits at its fault. It owns none of these. */
typedef struct consultation {
  int channel;
  const struct fpe_greeting *greeting;
  struct fpe_decision *decision;
} consultation;

/* Sets `verdict` and `verdict_reason`, and the decision's `answer`, `judging` and `returned`. The
 * context of the site's machine points to the channel. With no `live` the verdict is unknown. */
void judge_result(const struct fpe_record *record, const consultation *live,
                  struct fpe_fault_site site, finding *found, arena *memory);

/* For a stored finding: takes back `discarded`, and any suppression that came with it, if the
 * record has counted hits that nobody judged. */
void judge_unjudged_hits(const struct fpe_record *record, finding *found, arena *memory);

#endif
