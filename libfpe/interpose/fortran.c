// Every fatal error of libgfortran (bounds, I/O, allocation) announces itself with one writev() to
// standard error, while the stack is still live. That also holds for -static-libgfortran, tells an
// error from STOP 2, and gives the message.
#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static bool part_is(const struct iovec *part, const char *text) {
  return part->iov_len == strlen(text) && memcmp(part->iov_base, text, part->iov_len) == 0;
}

static bool part_starts_with(const struct iovec *part, const char *text) {
  return part->iov_len >= strlen(text) &&
         part_is(&(struct iovec){part->iov_base, strlen(text)}, text);
}

// The index of the first part of the message, or 0 if this is no such announcement.
static int message_find(const struct iovec *parts, int count) {
  if (count == 6 && part_starts_with(parts, "In file '") && part_is(parts + 1, ": "))
    return 2;
  for (int i = 0; i < 2 && i + 3 <= count; i++) // the first may say where
    if (part_is(parts + i, "Fortran runtime error: ") ||
        part_is(parts + i, "\nFortran runtime error: ") ||
        part_is(parts + i, "Operating system error: "))
      return i + 1;
  return 0;
}

__attribute__((noinline)) static void error_report(const struct iovec *parts, int count) {
  char buffer[1024];
  struct text message = TEXT_ON(buffer);
  for (int i = 0; i < count - 1; i++) // the last is a newline
    text_add_bytes(&message, parts[i].iov_base, parts[i].iov_len);
  ucontext_t context = {0};
  getcontext(&context);
  struct fault fault = {.event = FPE_EVENT_FORTRAN_RUNTIME,
                        .context = &context,
                        .pc = context_pc(&context),
                        .message = buffer};
  sigset_t saved;
  signals_block_all(&saved);
  sites_hit(&fault);
  signals_restore(&saved);
}

EXPORTED ssize_t writev(int fd, const struct iovec *parts, int count) {
  if (fd != STDERR_FILENO || !process.watching)
    return NEXT(writev)(fd, parts, count);
  ssize_t written = NEXT(writev)(fd, parts, count);
  int error = errno, first = written >= 0 || error != EFAULT ? message_find(parts, count) : 0;
  if (first)
    error_report(parts + first, count - first);
  errno = error;
  return written;
}
