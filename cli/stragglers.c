#include "cli/stragglers.h"

#include "cli/proc.h"
#include "common/presence.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MS = 10, LOADING_MS = 3000, MOST_LISTINGS = 100 };
enum { PID_LIMIT = 1 << 22 }; // Linux's PID_MAX_LIMIT

// In rising order of what they mean for the job.
enum membership {
  OUTSIDER,
  GONE,       // it may have left a child that the listing lacks
  UNSELECTED, // by `only`, but it may be about to start a program that is
  LOADING,    // in the middle of exec, when it has no environment to tell by
  MEMBER,
};

struct search {
  const struct child *child;
  bool is_anyone_present;
  const struct options *options;
  int signal_number; // if not 0, sent to every member but `spared`, and none is found
  pid_t spared;
  char program[PATH_MAX]; // of the member or the loading process that was found
};

static enum membership environment_judge(pid_t pid, const struct proc_status *before,
                                         const char *token) {
  FILE *in = proc_open(pid, "environ");
  const bool is_readable = in != NULL;
  bool is_member = false;
  char *entry = NULL;
  size_t capacity = 0;
  long long size = 0;
  for (ssize_t length; in && !is_member && (length = getdelim(&entry, &capacity, '\0', in)) > 0;
       size += length)
    is_member = string_starts_with(entry, OPTIONS_VARIABLE "=") && strstr(entry, token);
  free(entry);
  if (in)
    fclose(in);
  if (is_member)
    return MEMBER;
  // An exit or an exec cuts the reading short.
  const struct proc_status after = proc_status_read(pid);
  if (!after.has_memory)
    return GONE;
  bool is_replaced = after.code != before->code || after.stack != before->stack;
  bool is_partial = is_readable && (size < after.environment_size || (size == 0 && !after.code));
  return is_replaced || is_partial ? LOADING : OUTSIDER;
}

// For a process that has written over its environment, as one does to set its title.
static bool maps_show_presence(pid_t pid, const char *folder) {
  char offsets[2][32], *line = NULL;
  for (int is_selected = 0; is_selected < 2; is_selected++)
    snprintf(offsets[is_selected], sizeof *offsets, "p %08llx ",
             (unsigned long long)presence_offset(folder, is_selected));
  FILE *in = proc_open(pid, "maps");
  bool is_shown = false;
  for (size_t capacity = 0; in && !is_shown && getline(&line, &capacity, in) > 0;)
    is_shown =
        strstr(line, PRESENCE_FILE) && (strstr(line, offsets[0]) || strstr(line, offsets[1]));
  free(line);
  if (in)
    fclose(in);
  return is_shown;
}

// Older processes are not read: reading the memory of one that hangs on a file system would hang.
static enum membership process_judge(struct search *search, pid_t pid, long long earliest) {
  struct proc_status status = proc_status_read(pid);
  if (status.threads && status.start_time < earliest)
    return OUTSIDER;
  pid_t thread = !status.has_memory && status.threads > 1 ? proc_thread_find(pid, &status) : pid;
  enum membership answer =
      status.has_memory ? environment_judge(thread, &status, file_name(search->child->folder))
                        : GONE;
  if (answer == OUTSIDER && search->is_anyone_present &&
      maps_show_presence(thread, search->child->out))
    answer = MEMBER;
  if (answer < LOADING)
    return answer;
  if (search->signal_number) {
    if (answer == MEMBER && pid != search->spared)
      kill(pid, search->signal_number);
    return OUTSIDER;
  }
  char program[PATH_MAX];
  if (!proc_program_read(thread, program))
    answer = LOADING; // or ending: the next look tells
  else if (!options_select(search->options, program))
    return UNSELECTED;
  memcpy(search->program, program, sizeof program);
  return answer;
}

// Gives the most that any process is. /proc is listed again for as long as a process ends between
// the listing and its turn, since a daemon forks and ends.
static enum membership processes_search(struct search *search) {
  const long long earliest = proc_status_read(getpid()).start_time;
  arena *memory = arena_create();
  unsigned char *seen = ARENA_NEW(memory, unsigned char, PID_LIMIT / CHAR_BIT);
  enum membership found = OUTSIDER;
  bool is_stale = true;
  for (int listings = 0; is_stale && found < LOADING && listings < MOST_LISTINGS; listings++) {
    DIR *all = opendir("/proc");
    is_stale = false;
    for (pid_t pid; found != MEMBER && (pid = proc_next(all)) && pid < PID_LIMIT;) {
      const unsigned bit = 1U << pid % CHAR_BIT;
      if (seen[pid / CHAR_BIT] & bit)
        continue;
      seen[pid / CHAR_BIT] |= bit;
      enum membership answer = process_judge(search, pid, earliest);
      is_stale |= answer == GONE;
      found = MAX(found, answer);
    }
    if (all)
      closedir(all);
  }
  arena_destroy(memory);
  return found;
}

static enum membership presence_judge(const struct child *child) {
  if (presence_is_shown(child->out, true))
    return MEMBER;
  return presence_is_shown(child->out, false) ? UNSELECTED : OUTSIDER;
}

// Presence is tested on both sides of the search, since a process lacks it during an exec.
static enum membership job_look(struct search *search) {
  const enum membership before = presence_judge(search->child);
  search->is_anyone_present = before != OUTSIDER;
  *search->program = '\0';
  const enum membership listed = processes_search(search), after = presence_judge(search->child);
  return MAX(listed, MAX(before, after));
}

const char *stragglers_wait(const struct child *child, const struct options *options,
                            int patience_ms, arena *memory) {
  struct search search = {.child = child, .options = options};
  const int64_t last_ms = clock_ms() + patience_ms;
  for (enum membership found; (found = job_look(&search)) > GONE;) {
    if (clock_ms() >= last_ms + (found == LOADING ? LOADING_MS : 0)) {
      if (found == UNSELECTED || (found == LOADING && !*search.program))
        return NULL;
      return arena_strdup(memory,
                          *search.program ? search.program : "A process that hides its name");
    }
    nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, NULL);
  }
  return NULL;
}

void stragglers_signal(const struct child *child, int number, pid_t spared) {
  job_look(&(struct search){.child = child, .signal_number = number, .spared = spared});
}
