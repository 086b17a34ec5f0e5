#include "libfpe/fault/reporter.h"

#include "libfpe/fault/later_hits.h"
#include "libfpe/fault/precedents.h"
#include "libfpe/fault/store.h"
#include "libfpe/hooks.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120, MAX_VARIABLES = 4096, CHILD_STACK_SIZE = 1 << 15 };

enum { NOT_FOUND = -1, NOT_STARTED = -2, EXIT_BY_LOADER = 127, EXIT_BY_EXEC = 255 };

// The children share our memory until exec, which is much quicker than fork() in a large process.
static struct {
  char command[PATH_MAX];
  const char *subcommand;
  char *environment[MAX_VARIABLES];
  int ours, theirs;
  int status; // the reporter's, as wait() gives it, or NOT_FOUND or NOT_STARTED
  bool has_stderr;
  _Atomic pid_t pid;
  pid_t keeper;
  _Alignas(16) char keeper_stack[CHILD_STACK_SIZE], reporter_stack[CHILD_STACK_SIZE];
} launch;

// Installed or in the build tree, the command lies at a fixed place relative to this library.
static bool command_find(const struct fpe_record *record) {
  static const char *const places[] = {"../bin/fpe", FPE_LIBRARY_TO_COMMAND};
  const struct fpe_raw_module *ours =
      record ? fpe_record_find_module(record, (uintptr_t)places) : NULL;
  const char *library = ours ? ours->path : process.library ?: module_path_at((uintptr_t)places, NULL);
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    struct text path = TEXT_ON(launch.command);
    text_add_bytes(&path, library, file_name(library) - library);
    text_add(&path, places[i]);
    if (access(launch.command, X_OK) == 0)
      return true;
  }
  return false;
}

static void environment_prepare(void) {
  size_t count = 0;
  for (char **entry = process.environment; *entry && count < MAX_VARIABLES - 1; entry++)
    if (!string_starts_with(*entry, "LD_PRELOAD=") && !string_starts_with(*entry, "LD_AUDIT=") &&
        !environment_entry_is(*entry, OPTIONS_VARIABLE))
      launch.environment[count++] = *entry;
  launch.environment[count] = NULL;
}

// System calls only, here and in the next: the thread-local state is the faulting thread's.
static int reporter_exec(void *unused) {
  (void)unused;
  long channel = syscall(SYS_fcntl, launch.theirs, F_DUPFD_CLOEXEC, FPE_CHANNEL_FD + 1);
  long null = syscall(SYS_open, "/dev/null", O_RDWR);
  syscall(SYS_dup2, null, STDIN_FILENO);
  syscall(SYS_dup2, null, STDOUT_FILENO);
  if (!launch.has_stderr)
    syscall(SYS_dup2, null, STDERR_FILENO);
  syscall(SYS_dup2, channel, FPE_CHANNEL_FD);
  // A batch system ends a whole group, and the report of that must outlast it.
  uint64_t blocked = 1 << (SIGTERM - 1) | 1 << (SIGXCPU - 1) | 1 << (SIGPIPE - 1) |
                     1 << (SIGXFSZ - 1) | 1 << (SIGTTOU - 1);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
  char *arguments[] = {launch.command, (char *)launch.subcommand, NULL};
  return (int)syscall(SYS_execve, launch.command, arguments, launch.environment);
}

// glibc's clone(), under the name that ThreadSanitizer does not intercept.
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

// A child that calls exec always ends with SIGCHLD, and the program's wait() could reap it. This
// one in between does not, so the program never sees either.
static int reporter_keep(void *unused) {
  (void)unused;
  syscall(SYS_close, launch.ours);
  launch.pid = __clone(reporter_exec, launch.reporter_stack + CHILD_STACK_SIZE,
                       CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
  syscall(SYS_close, launch.theirs);
  if (launch.pid > 0)
    syscall(SYS_wait4, launch.pid, &launch.status, 0, NULL);
  launch.pid = 0;
  return 0;
}

static bool requests_serve(int fd, ucontext_t *context, struct fpe_decision *decision) {
  static _Alignas(64) char plan[FPE_CHANNEL_MAX_PAYLOAD];
  static struct {
    _Alignas(64) char unused[56];
    uint64_t size;
    char bytes[FPE_CHANNEL_MAX_PAYLOAD];
  } answer;
  struct fpe_request request;
  while (fpe_channel_receive(fd, &request, sizeof request) && request.size <= sizeof plan) {
    if (request.type == FPE_REQUEST_DECIDE)
      return request.size == sizeof *decision && fpe_channel_receive(fd, decision, request.size);
    if (request.type == FPE_REQUEST_TEACH && fpe_channel_receive(fd, plan, request.size)) {
      later_hits_learn(plan, request.size);
      precedents_add_lessons(plan, request.size);
      continue;
    }
    if (request.type == FPE_REQUEST_READ)
      answer.size = memory_read(request.address, answer.bytes, request.size);
    else if (request.type != FPE_REQUEST_REPLAY || !fpe_channel_receive(fd, plan, request.size))
      break;
    else if (fpe_replay_serve)
      answer.size =
          fpe_replay_serve(context, plan, request.size, answer.bytes, sizeof answer.bytes);
    else
      answer.size = 0;
    if (!fpe_channel_send(fd, &answer.size, sizeof answer.size + answer.size))
      break;
  }
  return false;
}

int reporter_start(const struct fpe_record *record, const char *subcommand) {
  int ends[2];
  launch.subcommand = subcommand;
  launch.has_stderr = store_can_print();
  launch.status = command_find(record) ? NOT_STARTED : NOT_FOUND;
  if (launch.status == NOT_FOUND || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return -1;
  struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  environment_prepare();
  launch.ours = ends[0];
  launch.theirs = ends[1];
  launch.pid = 0;
  launch.keeper = __clone(reporter_keep, launch.keeper_stack + CHILD_STACK_SIZE, CLONE_VM, NULL);
  close(ends[1]);
  if (launch.keeper <= 0)
    close(ends[0]);
  return launch.keeper > 0 ? ends[0] : -1;
}

void reporter_finish(int channel, bool has_failed) {
  close(channel);
  pid_t stuck = launch.pid;
  if (has_failed && stuck > 0)
    kill(stuck, SIGKILL);
  syscall(SYS_wait4, launch.keeper, NULL, __WALL, NULL);
}

bool reporter_consult(const struct fpe_greeting *greeting, const struct fpe_record *record,
                      ucontext_t *context, struct fpe_decision *decision) {
  int channel = reporter_start(record, FPE_REPORTER_COMMAND);
  if (channel < 0)
    return false;
  bool decided = fpe_channel_send(channel, greeting, sizeof *greeting) &&
                 fpe_channel_send(channel, record->header, record->header->size) &&
                 requests_serve(channel, context, decision);
  reporter_finish(channel, !decided);
  return decided;
}

const char *reporter_failure(void) {
  if (launch.status == NOT_FOUND)
    return "is not in the bin folder beside this library's";
  if (launch.status == NOT_STARTED)
    return "could not be started, for lack of a process or a file descriptor";
  if (WIFSIGNALED(launch.status))
    return WTERMSIG(launch.status) == SIGKILL ? "was killed, or gave no answer in time" : "crashed";
  if (WEXITSTATUS(launch.status) == EXIT_BY_LOADER)
    return "lacks a library that it needs, which `fpe --version` will name";
  return WEXITSTATUS(launch.status) == EXIT_BY_EXEC ? "could not be executed" : "failed";
}
