/* Names the variable and the element behind each bad operand, while the process is stopped. */
#ifndef REPORT_EXPLAIN_CELL_H
#define REPORT_EXPLAIN_CELL_H

#include "report/finding.h"
#include "traps/x86_64/lanes.h"

/* Adds to the blamed frame the module and global variables that its line reads. */
void cell_add_statics(finding *found, arena *memory);

/* Fills in the `elements` of the finding's lanes, which are those of `lanes`. */
void cell_name_operands(const struct fpe_machine *stopped, const struct fpe_lanes *lanes,
                        finding *found, arena *memory);

/* The same for a float or double argument of the call that its one lane shows. `depth` is the
 * number of the record's frame that makes the call. */
void cell_name_argument(size_t depth, int index, const struct fpe_number *value, finding *found,
                        arena *memory);

#endif
