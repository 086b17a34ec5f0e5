// A lock whose waiters sleep. Async-signal-safe if signals are blocked while it is held.
#ifndef LIBFPE_LOCK_H
#define LIBFPE_LOCK_H

#include <stdatomic.h>
#include <sys/types.h>

// All zeros if free. It names the process that holds it, so that a child can take it from a thread
// left behind. The holder is negative while it is held for fork().
struct lock {
  _Atomic pid_t holder;
  atomic_uint waiters;
};

// `self` is the calling process. All keep errno.
void lock_take(struct lock *lock, pid_t self);
void lock_release(struct lock *lock);

// For a lock that is held: a waiter may take it after FORK_PATIENCE_MS. The second releases it,
// unless one has.
void lock_hold_for_fork(struct lock *lock, pid_t self);
void lock_end_fork(struct lock *lock, pid_t self);

#endif
