#include "libfpe/fault/activity.h"

#include "libfpe/fault/shortcuts.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Gives "" if it cannot be read.
static const char *task_read(pid_t id, const char *name, char *buffer, size_t size) {
  char path_buffer[64];
  struct text path = TEXT_ON(path_buffer);
  text_add(&path, "/proc/self/task/");
  text_add_decimal(&path, id);
  text_add(&path, "/", name);
  const int fd = open(path_buffer, O_RDONLY | O_CLOEXEC);
  const ssize_t length = fd >= 0 ? read(fd, buffer, size - 1) : 0;
  if (fd >= 0)
    close(fd);
  buffer[length > 0 ? length : 0] = '\0';
  return buffer;
}

bool activity_is_running(pid_t id) {
  char call[16];
  return string_starts_with(task_read(id, "syscall", call, sizeof call), "running");
}

// The line has the call's number, and then its arguments in hexadecimal.
static bool waits_for_private_lock(pid_t id) {
  enum { OPERATION = 2, TIMEOUT = 4 };
  _Static_assert(FUTEX_PRIVATE_FLAG == 0x80, "it is read from the last digit but one");
  char call[256];
  const char *fields[TIMEOUT + 1] = {task_read(id, "syscall", call, sizeof call)};
  if (decimal_read(call) != SYS_futex)
    return false;
  for (int i = 1; i <= TIMEOUT; i++)
    if (!(fields[i] = strchr(fields[i - 1] + 1, ' ')))
      return false;
  return fields[OPERATION + 1][-2] == '8' && string_starts_with(fields[TIMEOUT], " 0x0 ");
}

static struct census {
  bool all_wait;
  uint64_t hash; // of the threads, and of how often each has gone to sleep
} census;

static void census_add(pid_t id) {
  static char status[16 << 10];
  const char *switches =
      census.all_wait && waits_for_private_lock(id)
          ? strstr(task_read(id, "status", status, sizeof status), "\nvoluntary_ctxt")
          : NULL;
  census.all_wait = switches;
  if (switches)
    census.hash = hash_add_text(hash_add(census.hash, id), switches);
}

static struct census census_take(void) {
  census = (struct census){.all_wait = true};
  threads_each_other(census_add);
  return census;
}

// One look would not do: a thread may wake one that was already counted, and then wait itself.
bool activity_is_at_standstill(void) {
  const struct census first = census_take(), second = census_take();
  return first.all_wait && second.all_wait && first.hash == second.hash;
}
