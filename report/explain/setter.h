/* Who switched the trap on, where the program itself did. */
#ifndef REPORT_EXPLAIN_SETTER_H
#define REPORT_EXPLAIN_SETTER_H

#include "report/finding.h"
#include "symbolize/symbolizer.h"

/* Adds a note, if the record has a `trap_setter`. */
void setter_note(const struct fpe_record *record, symbolizer *modules, finding *found,
                 arena *memory);

#endif
