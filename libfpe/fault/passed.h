// Counts what is passed over, for the end of the report. Async-signal-safe, and takes no lock.
#ifndef LIBFPE_FAULT_PASSED_H
#define LIBFPE_FAULT_PASSED_H

#include "common/passed.h"

// The count for a reason and a module's path, which stays mapped for good. Never NULL: if it cannot
// be stored, it is one that nobody reads. Only a process's first call for each makes system calls.
struct passed_file *passed_open(enum passed_reason reason, const char *path);

static inline void passed_add(struct passed_file *file, int64_t change) {
  __atomic_add_fetch(&file->count, change, __ATOMIC_RELAXED);
}

#endif
