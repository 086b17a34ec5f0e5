/* Values that `--poison` left in memory, and so were never written by the program. */
#ifndef REPORT_EXPLAIN_UNSET_POISON_H
#define REPORT_EXPLAIN_UNSET_POISON_H

#include "common/record.h"
#include "symbolize/activation.h"

/* A sentence that says where the value came from, or NULL if it is not poison. */
const char *poison_explain(const struct fpe_record *record, const scalar *value, arena *memory);

#endif
