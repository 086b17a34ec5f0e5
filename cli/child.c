#include "cli/child.h"

#include "cli/commands.h"
#include "cli/stragglers.h"

#include <errno.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The watched processes have the deadline too, and report by themselves when it comes.
enum { REPORTING_MS = 300, GRACE_MS = 10000, LINGERING_MS = 5000 };

int64_t clock_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void child_take_signals(struct child *self) {
  static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
  sigemptyset(&self->awaited);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    sigaddset(&self->awaited, numbers[i]);
  sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &self->original_sigchld);
  sigprocmask(SIG_BLOCK, &self->awaited, &self->original_mask);
}

static _Noreturn void command_exec(const struct child *self, int input) {
  if (input >= 0) {
    dup2(input, STDIN_FILENO);
    close(input);
  }
  sigaction(SIGCHLD, &self->original_sigchld, NULL);
  sigprocmask(SIG_SETMASK, &self->original_mask, NULL);
  execvp(self->command[0], self->command);
  int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
  command_fail("cannot run %s: %m", self->command[0]);
  _exit(status);
}

// Passes signals on until the command has ended, and then gives true; or until the time, if not 0.
static bool command_wait(struct child *self, pid_t pid, int64_t until_ms, int *status) {
  int64_t lingering_ms = 0;
  while (waitpid(pid, status, WNOHANG) == 0) {
    const int64_t now = clock_ms();
    if (until_ms && now >= until_ms)
      return false;
    if (lingering_ms && now >= lingering_ms) {
      self->on_lingering(self);
      lingering_ms = 0;
    }
    const int64_t next =
        lingering_ms && (!until_ms || lingering_ms < until_ms) ? lingering_ms : until_ms;
    const struct timespec left = {(next - now) / 1000, (next - now) % 1000 * 1000000};
    siginfo_t info;
    int number = sigtimedwait(&self->awaited, &info, next ? &left : NULL);
    if (number < 0 || number == SIGCHLD)
      continue;
    if (!self->is_interrupted && (number == SIGTERM || number == SIGXCPU))
      lingering_ms = clock_ms() + LINGERING_MS;
    self->is_interrupted |= number != SIGUSR1 && number != SIGUSR2;
    // What the terminal sends has reached the command too.
    if (info.si_code != SI_KERNEL || number == SIGHUP)
      kill(pid, number);
  }
  return true;
}

// The command gets SIGTERM once only, since a second may mean more to it.
static void job_end(struct child *self, pid_t pid, bool has_ended) {
  const int64_t last_ms = clock_ms() + GRACE_MS;
  int status;
  if (!has_ended)
    kill(pid, SIGTERM);
  stragglers_signal(self, SIGTERM, pid);
  has_ended = has_ended || command_wait(self, pid, last_ms, &status);
  arena *memory = arena_create();
  stragglers_wait(self, ARENA_NEW(memory, struct options, 1), (int)(last_ms - clock_ms()), memory);
  arena_destroy(memory);
  stragglers_signal(self, SIGKILL, pid);
  if (!has_ended && kill(pid, SIGKILL) == 0)
    waitpid(pid, &status, 0);
}

int child_run(struct child *self, int input) {
  pid_t pid = fork();
  if (pid == 0)
    command_exec(self, input);
  if (input >= 0)
    close(input);
  if (pid < 0)
    return command_fail("cannot start a process: %m");
  int status = 0;
  bool has_ended =
      command_wait(self, pid, self->deadline_ms ? self->deadline_ms + REPORTING_MS : 0, &status);
  if (!self->deadline_ms || clock_ms() < self->deadline_ms)
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
  self->has_timed_out = true;
  job_end(self, pid, has_ended);
  return STATUS_TIMED_OUT;
}
