// The ways into an allocator other than the C library's: its own operator new, and its own names.
#ifndef LIBFPE_POISON_ALLOCATORS_H
#define LIBFPE_POISON_ALLOCATORS_H

#include <link.h>

// Wraps those that the module defines, and gives a notice for what it cannot. It is called as
// fpe_poison_meet_module() is.
void allocators_meet(const struct dl_phdr_info *module);

#endif
