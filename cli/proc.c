#include "cli/proc.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 64 };

static const char *path_make(char path[PATH_BYTES], pid_t pid, const char *name) {
  snprintf(path, PATH_BYTES, "/proc/%d/%s", pid, name);
  return path;
}

FILE *proc_open(pid_t pid, const char *name) {
  char path[PATH_BYTES];
  return fopen(path_make(path, pid, name), "re");
}

bool proc_program_read(pid_t pid, char program[PATH_MAX]) {
  char path[PATH_BYTES];
  const ssize_t length = readlink(path_make(path, pid, "exe"), program, PATH_MAX - 1);
  program[length > 0 ? length : 0] = '\0';
  return length > 0;
}

pid_t proc_next(DIR *listing) {
  pid_t pid = 0;
  for (const struct dirent *entry; !pid && listing && (entry = readdir(listing));)
    pid = (pid_t)decimal_read(entry->d_name);
  return pid;
}

// The fields of /proc/PID/stat are numbered as in proc(5). The name before them may hold anything.
struct proc_status proc_status_read(pid_t pid) {
  enum {
    STATE = 3,
    THREADS = 20,
    START_TIME = 22,
    SIZE = 23,
    CODE = 26,
    STACK = 28,
    ENVIRONMENT = 50,
    ENVIRONMENT_END = 51
  };
  char line[2048] = "";
  FILE *in = proc_open(pid, "stat");
  if (!in)
    return (struct proc_status){0};
  char *rest = fread(line, 1, sizeof line - 1, in) ? strrchr(line, ')') : NULL;
  fclose(in);
  const char *fields[ENVIRONMENT_END + 1];
  for (int number = STATE - 1; number <= ENVIRONMENT_END; number++)
    if (!(fields[number] = strsep(&rest, " ")))
      return (struct proc_status){0};
  return (struct proc_status){decimal_read(fields[THREADS]),
                              decimal_read(fields[START_TIME]),
                              decimal_read(fields[SIZE]) != 0,
                              decimal_read(fields[ENVIRONMENT_END]) -
                                  decimal_read(fields[ENVIRONMENT]),
                              strtoull(fields[CODE], NULL, 10),
                              strtoull(fields[STACK], NULL, 10)};
}

pid_t proc_thread_find(pid_t pid, struct proc_status *status) {
  char path[PATH_BYTES];
  DIR *threads = opendir(path_make(path, pid, "task"));
  while (!status->has_memory && (pid = proc_next(threads)))
    *status = proc_status_read(pid);
  if (threads)
    closedir(threads);
  return pid;
}
