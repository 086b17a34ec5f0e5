// Follows the job into new programs: names those that cannot be watched, and puts our variables
// back into an environment that has lost them. All of this may run between vfork() and exec.
#include "common/program.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/next.h"
#include "libfpe/process.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum call { CALL_EXEC, CALL_FEXEC, CALL_SPAWN };

struct start {
  enum call call;
  bool searches;
  const char *file;
  char *const *arguments;
  int fd;
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
};

static int start_call(const struct start *start, char *const *environment) {
  switch (start->call) {
  case CALL_EXEC:
    return (start->searches ? NEXT(execvpe) : NEXT(execve))(start->file, start->arguments,
                                                            environment);
  case CALL_FEXEC:
    return NEXT(fexecve)(start->fd, start->arguments, environment);
  default:
    return (start->searches ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
        start->pid, start->file, start->actions, start->attributes, start->arguments, environment);
  }
}

__attribute__((noinline)) static void obstacle_check(const struct start *start) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  if (start->call == CALL_FEXEC) {
    text_add(&path, "/proc/self/fd/");
    text_add_decimal(&path, start->fd);
  } else if (!program_find(start->file, start->searches ? environment_get(environ, "PATH") : "",
                           &path)) {
    return;
  }
  const char *obstacle =
      options_select(&process.options, buffer) && defaults_class_of_program(buffer) != PROGRAM_TOOL
          ? program_obstacle(buffer)
          : NULL;
  if (obstacle)
    store_notice(buffer, obstacle);
}

static size_t list_length(char *const *list) {
  size_t length = 0;
  while (list && list[length])
    length++;
  return length;
}

static int start_watched(const struct start *start, char *const *environment) {
  obstacle_check(start);
  const char *preloads = environment_get(environment, "LD_PRELOAD");
  bool has_library = environment_has_library(environment);
  bool has_options = environment_get(environment, OPTIONS_VARIABLE) ||
                     !process.options_entry[sizeof OPTIONS_VARIABLE];
  if (!process.library || (has_library && has_options))
    return start_call(start, environment);

  size_t length = list_length(environment), count = 0;
  char *completed[length + 3];
  char buffer[sizeof "LD_PRELOAD=:" + strlen(process.library) + (preloads ? strlen(preloads) : 0)];
  struct text entry = TEXT_ON(buffer);
  text_add(&entry, "LD_PRELOAD=", process.library, preloads ? ":" : "", preloads);
  for (size_t i = 0; i < length; i++)
    if (has_library || !environment_entry_is(environment[i], "LD_PRELOAD"))
      completed[count++] = environment[i];
  if (!has_library)
    completed[count++] = buffer;
  if (!has_options)
    completed[count++] = process.options_entry;
  completed[count] = NULL;
  return start_call(start, completed);
}

static int exec(const char *file, bool searches, char *const *arguments, char *const *environment) {
  return start_watched(&(struct start){CALL_EXEC, searches, file, .arguments = arguments},
                       environment);
}

// The arguments of the execl family end in NULL, which the environment may follow.
static int exec_list(const char *file, bool searches, const char *first, va_list rest,
                     bool has_environment) {
  size_t count = 0;
  va_list counting;
  va_copy(counting, rest);
  for (const char *argument = first; argument; argument = va_arg(counting, const char *))
    count++;
  va_end(counting);
  char *arguments[count + 1];
  arguments[0] = (char *)first;
  for (size_t i = 1; i <= count; i++)
    arguments[i] = va_arg(rest, char *);
  return exec(file, searches, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, searches, has_environment)                                                 \
  EXPORTED int name(const char *file, const char *first, ...) {                                    \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(file, searches, first, rest, has_environment);                          \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

EXEC_LIST(execl, false, false)
EXEC_LIST(execle, false, true)
EXEC_LIST(execlp, true, false)

EXPORTED int execv(const char *file, char *const arguments[]) {
  return exec(file, false, arguments, environ);
}

EXPORTED int execve(const char *file, char *const arguments[], char *const environment[]) {
  return exec(file, false, arguments, environment);
}

EXPORTED int execvp(const char *file, char *const arguments[]) {
  return exec(file, true, arguments, environ);
}

EXPORTED int execvpe(const char *file, char *const arguments[], char *const environment[]) {
  return exec(file, true, arguments, environment);
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[]) {
  return start_watched(&(struct start){CALL_FEXEC, .arguments = arguments, .fd = fd}, environment);
}

#define SPAWN(name, searches)                                                                      \
  EXPORTED int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const environment[]) {                                                   \
    struct start start = {CALL_SPAWN, searches, file, arguments, -1, pid, actions, attributes};    \
    return start_watched(&start, environment);                                                     \
  }

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

// These start their shell inside glibc, with no way to pass it another environment.
static void shell_check(void) {
  if (process.library && !environment_has_library(environ))
    store_notice(process.executable, "removed LD_PRELOAD and ran a shell, which was not watched");
}

EXPORTED int system(const char *command) {
  shell_check();
  return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode) {
  shell_check();
  return NEXT(popen)(command, mode);
}
