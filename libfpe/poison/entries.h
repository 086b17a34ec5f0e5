// Breakpoints on the first entries to each function of the user's modules.
#ifndef LIBFPE_POISON_ENTRIES_H
#define LIBFPE_POISON_ENTRIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Sets them in the modules that are loaded, and from now on in each that dlopen() loads.
void entries_start(void);

// Whether the first module of the user's among these addresses does only float arithmetic.
bool entries_only_floats(const uint64_t *addresses, size_t count);

#endif
