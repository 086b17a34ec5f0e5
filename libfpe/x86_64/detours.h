// Leads a function's callers elsewhere, by a jump over its first instructions. There is no decoder
// in this process, so only the few with which the Fortran runtimes' functions begin are known.
#ifndef LIBFPE_X86_64_DETOURS_H
#define LIBFPE_X86_64_DETOURS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool detour_is_possible(const uint8_t *function, size_t size);

// Gives what does as the function did. NULL, with nothing changed, if the system forbids it. No
// other thread may be in the function.
void *detour_install(uint8_t *function, size_t size, const void *target);

#endif
