// A Java virtual machine switches traps off whenever it enters Java code. So it is given a gate,
// which switches them on, for each of the user's functions that it looks up or that is registered.
#ifndef LIBFPE_DEFAULTS_JAVA_H
#define LIBFPE_DEFAULTS_JAVA_H

#include <stdbool.h>
#include <stdint.h>

// Whether the code at `caller`, which is looking up `name`, is a virtual machine.
bool java_is_caller(uint64_t caller, const char *name);

// dlsym() for a virtual machine.
void *java_find_function(void *library, const char *name);

// Whether there is a virtual machine, and whether it has a gate yet. Async-signal-safe.
bool java_is_running(void);
bool java_has_gates(void);

#endif
