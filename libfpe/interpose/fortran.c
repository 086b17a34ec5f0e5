// The Fortran runtimes are often linked statically, so they are known by their calls to libc, which
// come while the stack is still live.
// - libgfortran announces a fatal error (bounds, I/O, allocation) with one writev() to standard
// error.
// - flang's runtime starts to announce one with an fwrite() there, and then aborts.
// - Both call exit() for a STOP.
#include "libfpe/interpose/fortran.h"

#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 1024 };

// What the runtime has said of the end that it is about to make.
static char last_words[LONGEST_MESSAGE];
static _Thread_local enum { NOTHING_SAID, ERROR_REPORTED, STOP_SAID, ABORT_SAID } ending;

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

__attribute__((noinline)) static void ending_report(enum fpe_raw_event event, int status,
                                                    const char *message) {
  ucontext_t context = {0};
  getcontext(&context);
  struct fault fault = {.event = event,
                        .context = &context,
                        .pc = context_pc(&context),
                        .exit_status = status,
                        .message = message};
  sigset_t saved;
  signals_block_all(&saved);
  sites_hit(&fault);
  signals_restore(&saved);
}

// The line that says where comes first, as the reporter expects. The last part is a newline.
__attribute__((noinline)) static void error_report(const struct iovec *parts, int first,
                                                   int count) {
  char buffer[LONGEST_MESSAGE];
  struct text message = TEXT_ON(buffer);
  if (part_starts_with(parts, "At line ") || part_starts_with(parts, "In file '")) {
    text_add_bytes(&message, parts->iov_base, parts->iov_len);
    text_add(&message, "\n");
  }
  for (int i = first; i < count - 1; i++)
    text_add_bytes(&message, parts[i].iov_base, parts[i].iov_len);
  ending_report(FPE_EVENT_FORTRAN_RUNTIME, 0, buffer);
  ending = ERROR_REPORTED;
}

static void announcement_read(const struct iovec *parts, int count) {
  int first = message_find(parts, count);
  if (first) {
    error_report(parts, first, count);
  } else if (count == 3 && (part_is(parts, "ERROR STOP ") || part_is(parts, "STOP "))) {
    struct text message = TEXT_ON(last_words);
    text_add_bytes(&message, parts[1].iov_base, parts[1].iov_len);
    ending = STOP_SAID;
  }
}

EXPORTED ssize_t writev(int fd, const struct iovec *parts, int count) {
  if (fd != STDERR_FILENO || !process.watching)
    return NEXT(writev)(fd, parts, count);
  ssize_t written = NEXT(writev)(fd, parts, count);
  int error = errno;
  if (written >= 0 || error != EFAULT)
    announcement_read(parts, count);
  errno = error;
  return written;
}

// The rest of flang's message is one line, from several calls. It is left in the stream's buffer.
__attribute__((noinline)) static size_t header_write(const void *bytes, size_t size, size_t count) {
  static const char header[] = "\nfatal Fortran runtime error";
  size_t written = NEXT(fwrite)(bytes, size, count, stderr);
  if (process.watching && !ending && size * count == strlen(header) &&
      memcmp(bytes, header, strlen(header)) == 0 &&
      setvbuf(stderr, memset(last_words, 0, sizeof last_words), _IOLBF, sizeof last_words - 1) == 0)
    ending = ABORT_SAID;
  return written;
}

EXPORTED size_t fwrite(const void *restrict bytes, size_t size, size_t count,
                       FILE *restrict stream) {
  return stream == stderr ? header_write(bytes, size, count)
                          : NEXT(fwrite)(bytes, size, count, stream);
}

void fortran_explain_abort(struct fault *fault) {
  if (ending != ABORT_SAID)
    return;
  fault->event = FPE_EVENT_FORTRAN_ABORT;
  fault->message = last_words;
}

bool module_has_fortran_runtime(const struct dl_phdr_info *module) {
  static const char sign[] = "ERROR STOP";
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_LOAD && (at->p_flags & PF_R) && !(at->p_flags & PF_W) &&
        memmem((const void *)(module->dlpi_addr + at->p_vaddr), at->p_filesz, sign, strlen(sign)))
      return true;
  return false;
}

// A status of 0 is an ordinary end, unless the program is an interpreter that did not ask for one.
// Only the reporter has the names that tell a STOP from other calls of exit().
__attribute__((noinline)) static void exit_check(int status, uint64_t caller) {
  int error = errno;
  struct dl_phdr_info module;
  if ((status != 0 || process.class == PROGRAM_INTERPRETER ||
       (process.options.strict && class_of_this_program() == PROGRAM_INTERPRETER)) &&
      ending != ERROR_REPORTED && !process_is_borrowed() && module_at(caller, &module) &&
      module_has_fortran_runtime(&module))
    ending_report(FPE_EVENT_FORTRAN_EXIT, status, ending == STOP_SAID ? last_words : NULL);
  errno = error;
}

EXPORTED void exit(int status) {
  if (process.watching)
    exit_check(status, (uintptr_t)__builtin_return_address(0));
  NEXT(exit)(status);
  __builtin_unreachable();
}
