// Poisoning wraps malloc(), so it is in a library of its own, and costs libfpe.so nothing. This is
// libfpe.so's answer to the option: it starts the program again, with that library in its place.
#include "libfpe/fault/store.h"
#include "libfpe/hooks.h"
#include "libfpe/process.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define POISON_LIBRARY "libfpe_poison.so"

// Writes the list `preloads` with the other library in place of `ours`, if that is in it.
static bool preloads_swap(const char *preloads, const char *ours, struct text *swapped) {
  const char *name = file_name(ours), *found = NULL;
  for (const char *at = preloads; !found && (at = strstr(at, name)); at++)
    if (strchr(" :", at[strlen(name)])) // the end of an entry, or of the list
      found = at;
  if (!found)
    return false;
  text_add_bytes(swapped, preloads, (size_t)(found - preloads));
  text_add(swapped, POISON_LIBRARY, found + strlen(name));
  return !swapped->overflowed;
}

static bool library_exists_beside(const char *ours) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  text_add_bytes(&path, ours, (size_t)(file_name(ours) - ours));
  text_add(&path, POISON_LIBRARY);
  return access(buffer, R_OK) == 0;
}

// The name under which the program was started, unless that is a script for it.
static const char *program_path(void) {
  const char *started_as = (const char *)getauxval(AT_EXECFN);
  struct stat named, running;
  const bool same = stat(started_as, &named) == 0 && stat(process.executable, &running) == 0 &&
                    named.st_dev == running.st_dev && named.st_ino == running.st_ino;
  return same ? started_as : process.executable;
}

void fpe_poison_start(void) {
  char buffer[4 * PATH_MAX];
  struct text entry = TEXT_ON(buffer);
  text_add(&entry, PRELOAD_VARIABLE "=");
  const char *preloads = environment_get(process.environment, PRELOAD_VARIABLE);
  const bool started_by_kernel = getauxval(AT_BASE) != 0; // and not as `ld.so PROGRAM`
  if (process.library && started_by_kernel && library_exists_beside(process.library) &&
      preloads_swap(preloads, process.library, &entry)) {
    for (char **variable = process.environment; *variable; variable++)
      if (environment_entry_is(*variable, PRELOAD_VARIABLE))
        *variable = buffer;
    syscall(SYS_execve, program_path(), process.arguments, process.environment);
  }
  store_print_line("poison=1 needs " POISON_LIBRARY ": preload it in place of libfpe.so");
  syscall(SYS_exit_group, EXIT_BAD_OPTIONS);
}
