#include "libfpe/lock.h"

#include "libfpe/process.h"

#include <errno.h>
#include <linux/futex.h>
#include <time.h>

void lock_take(struct lock *lock, pid_t self) {
  const struct timespec patience = {.tv_nsec = FORK_PATIENCE_MS * 1000000L};
  const int error = errno;
  for (bool is_overdue = false;;) {
    pid_t holder = lock->holder;
    if (holder == self || (holder == -self && !is_overdue)) {
      lock->waiters++;
      is_overdue = syscall(SYS_futex, &lock->holder, FUTEX_WAIT_PRIVATE, holder, &patience) != 0 &&
                   errno == ETIMEDOUT && holder == -self;
      lock->waiters--;
    } else if (atomic_compare_exchange_strong(&lock->holder, &holder, self)) {
      break;
    }
  }
  errno = error;
}

static void waiters_wake(struct lock *lock, int count) {
  if (lock->waiters)
    syscall(SYS_futex, &lock->holder, FUTEX_WAKE_PRIVATE, count);
}

void lock_release(struct lock *lock) {
  lock->holder = 0;
  waiters_wake(lock, 1);
}

// Their patience starts here.
void lock_hold_for_fork(struct lock *lock, pid_t self) {
  lock->holder = -self;
  waiters_wake(lock, INT32_MAX);
}

void lock_end_fork(struct lock *lock, pid_t self) {
  if (atomic_compare_exchange_strong(&lock->holder, &(pid_t){-self}, 0))
    waiters_wake(lock, 1);
}
