// Safe defaults: the exceptions that are counted, and not reported. Async-signal-safe.
#ifndef LIBFPE_DEFAULTS_EXCUSES_H
#define LIBFPE_DEFAULTS_EXCUSES_H

#include "libfpe/fault/passed.h"
#include "libfpe/fault/unwind.h"

// The count in which to put an exception that is passed over, or NULL if it is a finding. Frames
// that have no bearing on that are then dropped from the stack.
struct passed_file *defaults_find_excuse(const struct fault *fault, struct stack *stack);

// Counts the first hit of an exception that the reporter has found to be no fault. Gives that
// count.
struct passed_file *defaults_count_ignored(const struct fault *fault, enum passed_reason reason);

#endif
