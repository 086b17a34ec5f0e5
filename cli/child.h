// The command of `fpe run` while it runs: its signals, and its time.
#ifndef CLI_CHILD_H
#define CLI_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { STATUS_TIMED_OUT = 124, STATUS_SIGNALLED = 128 };

struct child {
  char **command;
  const char *folder;  // the job's, by which its other processes are known
  const char *out;     // the same, or that of this run among several
  int64_t deadline_ms; // as clock_ms() gives it, or 0
  // Called once if the command is slow to end after SIGTERM, since SIGKILL may come for us too.
  void (*on_lingering)(const struct child *self);

  sigset_t awaited, original_mask;
  struct sigaction original_sigchld;
  bool is_interrupted, has_timed_out;
};

// Milliseconds since the epoch.
int64_t clock_ms(void);

// From now on, the signals that are meant for the command are passed on to it. We outlive it, to
// report.
void child_take_signals(struct child *self);

// Runs the command, and gives its status as a shell would, STATUS_TIMED_OUT, or that of an error of
// ours. Closes `input`, unless that is -1 for our own standard input.
int child_run(struct child *self, int input);

#endif
