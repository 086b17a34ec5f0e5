// What the process's other threads are doing, as /proc shows it. Async-signal-safe.
#ifndef LIBFPE_FAULT_ACTIVITY_H
#define LIBFPE_FAULT_ACTIVITY_H

#include <stdbool.h>
#include <sys/types.h>

bool activity_is_running(pid_t id);

// Whether all of them wait for locks, with no time limit, so that only this thread can wake one.
// The kernel takes such a wait up again after a signal. Calls must not overlap.
bool activity_is_at_standstill(void);

#endif
