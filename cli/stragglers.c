#include "cli/stragglers.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MS = 10, EXEC_MS = 200 };

struct status {
  char state;
  long long group, start_time;
};

enum membership { OUTSIDER, UNDECIDED, MEMBER };

static FILE *process_open(const char *pid, const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "/proc/%s/%s", pid, name);
  return fopen(path, "re");
}

// The fields of /proc/PID/stat are numbered as in proc(5). The name before them may hold anything.
static bool status_read(const char *pid, struct status *status) {
  enum { STATE = 3, GROUP = 5, START_TIME = 22 };
  char line[1024] = "";
  FILE *in = process_open(pid, "stat");
  if (!in)
    return false;
  char *rest = fread(line, 1, sizeof line - 1, in) ? strrchr(line, ')') : NULL;
  fclose(in);
  const char *fields[START_TIME + 1];
  for (int number = STATE - 1; number <= START_TIME; number++)
    if (!(fields[number] = strsep(&rest, " ")))
      return false;
  *status = (struct status){*fields[STATE], strtoll(fields[GROUP], NULL, 10),
                            strtoll(fields[START_TIME], NULL, 10)};
  return true;
}

// A process that is in the middle of exec has no environment for a moment.
static enum membership environment_judge(const char *pid, const char *token) {
  FILE *in = process_open(pid, "environ");
  enum membership answer = in ? UNDECIDED : OUTSIDER;
  char *entry = NULL;
  for (size_t capacity = 0; in && answer != MEMBER && getdelim(&entry, &capacity, '\0', in) > 0;)
    answer =
        string_starts_with(entry, OPTIONS_VARIABLE "=") && strstr(entry, token) ? MEMBER : OUTSIDER;
  free(entry);
  if (in)
    fclose(in);
  return answer;
}

// With a signal, sends that to every member but `spared`, and finds none.
// Older processes are not read: reading the memory of one that hangs on a file system would hang.
static enum membership processes_search(const char *token, const struct options *options,
                                        int signal_number, pid_t spared, char program[PATH_MAX]) {
  struct status own, status;
  DIR *all = status_read("self", &own) ? opendir("/proc") : NULL;
  enum membership found = OUTSIDER;
  for (const struct dirent *entry; all && found != MEMBER && (entry = readdir(all));) {
    const char *pid = entry->d_name;
    if (*pid < '1' || *pid > '9' || !status_read(pid, &status) ||
        status.start_time < own.start_time || status.state == 'Z')
      continue;
    enum membership answer = environment_judge(pid, token);
    if (answer == UNDECIDED && status.group == own.group)
      found = UNDECIDED;
    if (answer == MEMBER && signal_number && decimal_read(pid) != spared)
      kill((pid_t)decimal_read(pid), signal_number);
    if (answer != MEMBER || signal_number)
      continue;
    char link[sizeof entry->d_name + sizeof "/exe"];
    snprintf(link, sizeof link, "%s/exe", pid);
    ssize_t length = readlinkat(dirfd(all), link, program, PATH_MAX - 1);
    program[length > 0 ? length : 0] = '\0';
    found = length > 0 && options_select(options, program) ? MEMBER : UNDECIDED;
  }
  if (all)
    closedir(all);
  return found;
}

const char *stragglers_wait(const char *folder, const struct options *options, int patience_ms,
                            arena *memory) {
  char program[PATH_MAX];
  for (int waited = 0, doubted = 0;; waited += POLL_MS) {
    enum membership found = processes_search(file_name(folder), options, 0, 0, program);
    doubted = found == UNDECIDED ? doubted + POLL_MS : 0;
    if (found == OUTSIDER || doubted > EXEC_MS)
      return NULL;
    if (found == MEMBER && waited >= patience_ms)
      return arena_strdup(memory, program);
    nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, NULL);
  }
}

void stragglers_signal(const char *folder, int number, pid_t spared) {
  char program[PATH_MAX];
  processes_search(file_name(folder), NULL, number, spared, program);
}
