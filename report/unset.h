/* Values that look as if they were never set: what an earlier call left in memory. */
#ifndef REPORT_UNSET_H
#define REPORT_UNSET_H

#include "libfpe/record.h"
#include "symbolize/activation.h"

/* A sentence that says what the value looks like, or NULL if there is nothing odd about it. */
const char *unset_explain(const struct fpe_record *record, const scalar *value, arena *memory);

#endif
