// The Python calls that the running thread is in.
#ifndef LIBFPE_FAULT_PYTHON_H
#define LIBFPE_FAULT_PYTHON_H

#include "common/text.h"

#include <link.h>

enum { PYTHON_MAX_STACK = 16384 };

// Adds them, innermost first, as lines of the form `  File "PATH", line N in NAME`. Adds nothing in
// a process without CPython. Async-signal-safe, within thread_call(), even if the interpreter has
// crashed.
void python_add_stack(struct text *lines);

// Whether such lines are those of an import, of a standard or installed module.
bool python_is_importing_library(const char *lines);

// With the option `origins`, for each module as it is loaded. The rest need it.
void python_meet_module(const struct dl_phdr_info *module);

bool python_is_loaded(void);

// Quickly gives a hash that differs wherever those lines would, or 0 if there are none. Returns
// false for a version of CPython whose frames are not known. Uses only general registers.
bool python_find_place(uint64_t *place);

#endif
