/* Values that `--poison` left in memory, and so were never written by the program. */
#ifndef REPORT_POISON_H
#define REPORT_POISON_H

#include "libfpe/record.h"
#include "report/finding.h"
#include "symbolize/activation.h"

/* A sentence that says where the value came from, or NULL if it is not poison. */
const char *poison_explain(const struct fpe_record *record, const scalar *value, arena *memory);

/* For a crash in which no operand or variable is poison, notes a register that is: a pointer, an
 * index or a loop bound. */
void poison_note_registers(const struct fpe_record *record, finding *found, arena *memory);

#endif
