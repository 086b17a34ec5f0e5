// What /proc says of another process, which may end at any moment.
#ifndef CLI_PROC_H
#define CLI_PROC_H

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct proc_status {
  long long threads, start_time;
  bool has_memory; // not once it is ending
  long long environment_size;
  unsigned long long code, stack; // where they start. exec sets `code` after the environment
};

FILE *proc_open(pid_t pid, const char *name);
bool proc_program_read(pid_t pid, char program[PATH_MAX]);

// The next entry of a folder of /proc that is a number, or 0.
pid_t proc_next(DIR *listing);

// All is 0 for a process that is gone.
struct proc_status proc_status_read(pid_t pid);

// A process whose main thread has ended shows its memory only through the others. Gives one of
// those and its status, or 0.
pid_t proc_thread_find(pid_t pid, struct proc_status *status);

#endif
