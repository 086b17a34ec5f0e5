// A record's count is kept through a mapping, and each mapping makes every later capture and replay
// slower. So a process's first records have their own, and the rest share tallies
// (common/record.h). Async-signal-safe. Calls must not overlap.
#ifndef LIBFPE_FAULT_TALLY_H
#define LIBFPE_FAULT_TALLY_H

#include "common/record.h"

// As store_record(), for the record that capture_record() has just given.
struct fpe_record_header *tally_store_record(const char *path, struct fpe_record_header *record);

// In the child of fork().
void tally_forget(void);

#endif
