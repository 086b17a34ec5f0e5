// Entries that do some work and then jump to a function, which sees its own caller and arguments.
#ifndef LIBFPE_X86_64_GATES_H
#define LIBFPE_X86_64_GATES_H

#include "libfpe/interpose/next.h"

#include <stdint.h>

// Gives an entry that switches traps on for `exceptions`, or NULL if none is left.
void *gate_make(void *function, unsigned exceptions);

// The exported dlopen(), dlmopen() and dlsym() call these, which interpose/loader.c defines, and
// jump to what they return.
void *dlopen_prepare(const char *path, int mode);
void *dlmopen_prepare(long space, const char *path);
symbol_finder *dlsym_prepare(void *library, const char *name, uint64_t caller);

#endif
