// Writes a fault and all that is known of the process as a raw record. Async-signal-safe.
#ifndef LIBFPE_FAULT_CAPTURE_H
#define LIBFPE_FAULT_CAPTURE_H

#include "libfpe/fault/unwind.h"

// Looks up what capture_record() cannot.
void capture_start(void);

// Gives a record that is valid until the next call. Calls must not overlap.
struct fpe_record_header *capture_record(const struct fault *fault, const struct stack *stack);

// Adds a section to that record.
void capture_add(enum fpe_section_type type, const void *payload, size_t size);

// Adds to it what only the reporter gets, because it grows with the job and would be
// stored again for each site: a long table of poison's origins.
void capture_complete(void);

#endif
