// Follows dlopen(), dlsym() and dlclose().
#ifndef LIBFPE_INTERPOSE_LOADER_H
#define LIBFPE_INTERPOSE_LOADER_H

#include <stdbool.h>
#include <ucontext.h>

// Whether any loaded module is of the class MODULE_USERS.
bool loader_has_users_code(void);

// Counts an exception in an interpreter's own code. While the process has none of the user's native
// code, a thread that has many stops trapping until it loads a library. Async-signal-safe.
void loader_count_tolerated(ucontext_t *context);

#endif
