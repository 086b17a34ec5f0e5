// Keeps a trap on underflow from changing the flags that software floats set.
#ifndef LIBFPE_X86_64_X87_SOFT_H
#define LIBFPE_X86_64_X87_SOFT_H

#include "libfpe/modules.h"

// Within thread_call(), before the module's code has run.
void soft_floats_prepare(const struct dl_phdr_info *module);

#endif
