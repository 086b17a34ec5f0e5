// What the library knows about the process that it is loaded into. Set once, at start-up.
#ifndef LIBFPE_PROCESS_H
#define LIBFPE_PROCESS_H

#include "common/options.h"
#include "libfpe/defaults/classes.h"
#include "libfpe/x86_64/state.h"

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid(void) {
  return (pid_t)syscall(SYS_gettid);
}
#endif

#define EXPORTED __attribute__((visibility("default")))

enum { EXIT_BAD_OPTIONS = 125 };

// fork() holds our locks while it takes malloc's and stdio's, which a faulting thread may hold. So
// one that takes this long loses them.
enum { FORK_PATIENCE_MS = 500 };

struct process {
  bool watching; // false for a program that `only` or the safe defaults leave alone
  enum program_class class;
  trap_set watched; // the x87 has none of ours in its masks; see x86_64/x87/x87.h
  pid_t pid;
  char **arguments, **environment; // as main() gets them
  const char *library;             // the path of this one, if it was preloaded
  struct options options;
  char executable[PATH_MAX];
  char options_entry[OPTIONS_MAX_TEXT]; // "FPE_OPTIONS=...", with absolute paths
};
extern struct process process;

// The value of `name` in `environment`, or NULL. Async-signal-safe.
const char *environment_get(char *const *environment, const char *name);
bool environment_entry_is(const char *entry, const char *name);

// Whether LD_PRELOAD names this library.
bool environment_has_library(char *const *environment);

// True in the child of vfork(), which must leave its parent's memory alone.
bool process_is_borrowed(void);

#endif
