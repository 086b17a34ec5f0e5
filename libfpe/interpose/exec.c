// Follows the job into new programs: names those that cannot be watched, and puts our variables
// back into an environment that has lost them. All of this may run between vfork() and exec.
#include "common/program.h"
#include "libfpe/fault/passed.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/x87/x87.h"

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

static int start_call_real(const struct start *start, char *const *environment) {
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

// ldd asks each architecture's loader for its version, and whether a file is its own. Neither runs
// a program.
static bool loader_only_answers(const char *path, char *const *arguments) {
  return string_starts_with(file_name(path), "ld-linux") && arguments && arguments[0] &&
         arguments[1] &&
         (strcmp(arguments[1], "--verify") == 0 || strcmp(arguments[1], "--version") == 0);
}

static int start_call(const struct start *start, char *const *environment) {
  const uint64_t ignored = signals_ignore_for_exec();
  const int result = start_call_real(start, environment);
  signals_catch_again(ignored);
  return result;
}

// Gives whether there is such a program.
__attribute__((noinline)) static bool obstacle_check(const struct start *start) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  if (start->call == CALL_FEXEC) {
    text_add(&path, "/proc/self/fd/");
    text_add_decimal(&path, start->fd);
  } else if (!program_find(start->file, start->searches ? environment_get(environ, "PATH") : "",
                           &path)) {
    return false;
  }
  if (!options_select(&process.options, buffer) || loader_only_answers(buffer, start->arguments))
    return true;
  const char *obstacle = program_obstacle(buffer);
  if (obstacle && program_is_tool(buffer))
    passed_add(passed_open(PASSED_TOOL, buffer), 1);
  else if (obstacle && !process.options.strict && program_is_system_utility(buffer))
    store_notice(buffer, obstacle);
  else if (obstacle)
    store_gap(buffer, obstacle);
  else if (process.library && *process.library == '/' && access(process.library, R_OK) != 0)
    store_gap(buffer, "cannot read libfpe's library, so it was not watched");
  return true;
}

static size_t list_length(char *const *list) {
  size_t length = 0;
  while (list && list[length])
    length++;
  return length;
}

// The next two add the entry that a child must have in place of its own, or nothing if that will
// do.

static void preloads_repair(char *const *environment, struct text *entry) {
  const char *preloads = environment_get(environment, "LD_PRELOAD");
  bool has_library = environment_has_library(environment);
  bool has_bridge = !process.options.engine || (preloads && strstr(preloads, BRIDGE_LIBRARY));
  if (has_library && has_bridge)
    return;
  text_add(entry, "LD_PRELOAD=", has_library ? preloads : process.library);
  if (!has_bridge) {
    text_add(entry, ":");
    text_add_bytes(entry, process.library, (size_t)(file_name(process.library) - process.library));
    text_add(entry, BRIDGE_LIBRARY);
  }
  if (!has_library && preloads)
    text_add(entry, ":", preloads);
}

// A job may set options of its own, but its records still go to our folder unless it names another.
static void options_repair(char *const *environment, struct text *entry) {
  const char *given = environment_get(environment, OPTIONS_VARIABLE);
  const char *out = process.options.out;
  if (!given && process.options_entry[sizeof OPTIONS_VARIABLE]) {
    text_add(entry, process.options_entry);
  } else if (given && *out && !string_starts_with(given, "out=") && !strstr(given, ":out=")) {
    text_add(entry, OPTIONS_VARIABLE "=out=");
    options_add_escaped(entry, out);
    text_add(entry, ":", given);
  }
}

struct repairs {
  struct text preloads, options;
};

static size_t variable_size(char *const *environment, const char *name) {
  const char *value = environment_get(environment, name);
  return strlen(name) + (value ? strlen(value) : 0) + sizeof "=::";
}

static size_t repairs_size(char *const *environment) {
  return variable_size(environment, "LD_PRELOAD") + 2 * strlen(process.library) +
         sizeof BRIDGE_LIBRARY + variable_size(environment, OPTIONS_VARIABLE) +
         strlen(process.options_entry);
}

// `buffer` has repairs_size() bytes.
static struct repairs repairs_make(char *const *environment, char *buffer, size_t size) {
  struct repairs repairs = {.preloads = text_on(buffer, size)};
  preloads_repair(environment, &repairs.preloads);
  repairs.options =
      text_on(buffer + repairs.preloads.length + 1, size - repairs.preloads.length - 1);
  options_repair(environment, &repairs.options);
  return repairs;
}

static int start_repaired(const struct start *start, char *const *environment) {
  if (!process.library)
    return start_call(start, environment);
  char buffer[repairs_size(environment)];
  const struct repairs repairs = repairs_make(environment, buffer, sizeof buffer);
  if (!repairs.preloads.length && !repairs.options.length)
    return start_call(start, environment);

  size_t length = list_length(environment), count = 0;
  char *completed[length + 3];
  for (size_t i = 0; i < length; i++)
    if (!(repairs.preloads.length && environment_entry_is(environment[i], "LD_PRELOAD")) &&
        !(repairs.options.length && environment_entry_is(environment[i], OPTIONS_VARIABLE)))
      completed[count++] = environment[i];
  if (repairs.preloads.length)
    completed[count++] = repairs.preloads.start;
  if (repairs.options.length)
    completed[count++] = repairs.options.start;
  completed[count] = NULL;
  return start_call(start, completed);
}

static int start_watched(const struct start *start, char *const *environment) {
  // The checks wake other threads, which is harmless only if they are about to end.
  const bool is_ending = obstacle_check(start) && start->call != CALL_SPAWN && process.watching &&
                         !process_is_borrowed();
  if (is_ending) {
    x87_check_all_threads();
    watch_check_at_exit(true);
  }
  const int result = start_repaired(start, environment);
  if (is_ending)
    x87_process_goes_on();
  return result;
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

static void word_add(struct text *script, const char *word) {
  text_add(script, " '");
  for (; *word; word++)
    text_add(script, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
  text_add(script, "'");
}

// system() and popen() start their shell inside glibc, with no way to pass it another environment.
// So that shell is told to set our variables and become another. Gives its command, for free(), or
// NULL if the program's own will do.
static char *command_repair(const char *command) {
  if (!command || !process.library)
    return NULL;
  char buffer[repairs_size(environ)];
  const struct repairs repairs = repairs_make(environ, buffer, sizeof buffer);
  if (!repairs.preloads.length && !repairs.options.length)
    return NULL;
  enum { QUOTED_QUOTE = 4, OWN_WORDS = 64, LONGEST_ARGUMENT = 128 << 10 };
  size_t size = QUOTED_QUOTE * (sizeof buffer + strlen(command)) + OWN_WORDS;
  char *repaired = malloc(size);
  if (repaired) {
    struct text script = text_on(repaired, size);
    text_add(&script, "export");
    if (repairs.preloads.length)
      word_add(&script, repairs.preloads.start);
    if (repairs.options.length)
      word_add(&script, repairs.options.start);
    text_add(&script, "; exec /bin/sh -c");
    word_add(&script, command);
    text_add(&script, " sh");
    if (script.length < LONGEST_ARGUMENT)
      return repaired;
  }
  free(repaired);
  store_gap(process.executable, "removed LD_PRELOAD and ran a shell, which was not watched");
  return NULL;
}

EXPORTED int system(const char *command) {
  char *repaired = command_repair(command);
  int status = NEXT(system)(repaired ? repaired : command);
  free(repaired);
  return status;
}

EXPORTED FILE *popen(const char *command, const char *mode) {
  char *repaired = command_repair(command);
  const uint64_t ignored = signals_ignore_for_exec();
  FILE *stream = NEXT(popen)(repaired ? repaired : command, mode);
  signals_catch_again(ignored);
  free(repaired);
  return stream;
}
