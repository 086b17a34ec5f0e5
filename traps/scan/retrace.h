/* The arguments of a call into a math library. By the time of a fault the library has overwritten
 * them, so they are computed again: from the instructions that led to the call, and from the memory
 * and the registers that are still as those instructions found them. */
#ifndef TRAPS_SCAN_RETRACE_H
#define TRAPS_SCAN_RETRACE_H

#include "common/record.h"
#include "symbolize/activation.h"
#include "traps/scan/routine.h"

typedef struct retraced_call {
  routine called;
  __float128 parts[MOST_PARTS]; /* the arguments; of a complex one, the real part first */
  bool is_known[MOST_PARTS];
} retraced_call;

/* For the call that the record's frame with this number is in. False if that is not of a routine.
 */
bool retrace_call(const struct fpe_record *record, size_t number, const machine *process,
                  retraced_call *call);

#endif
