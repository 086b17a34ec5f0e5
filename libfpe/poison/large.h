// Poisons a large block without making it real. A small file of poison is mapped over it again and
// again, privately: a read finds poison, also in the kernel, and a write makes that page real.
#ifndef LIBFPE_POISON_LARGE_H
#define LIBFPE_POISON_LARGE_H

#include <stdint.h>

// As poison_fill(), for a part of a block that glibc's allocator has just given out. Gives the
// address up to which it has done so: `start` if the block does not lend itself to it.
uintptr_t large_poison(const void *block, uintptr_t start, uintptr_t end, uint64_t word);

#endif
