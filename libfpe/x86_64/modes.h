// Code that reads or writes MXCSR itself, as _mm_setcsr() and Intel's Fortran do, would see our
// traps and switch them off. Each such instruction is patched to run with ours taken away, as the
// calls of <fenv.h> do.
#ifndef LIBFPE_X86_64_MODES_H
#define LIBFPE_X86_64_MODES_H

#include "libfpe/modules.h"

// Within thread_call(), before the module's code has run. Leaves a gap if it cannot be done.
void modes_guard(const struct dl_phdr_info *module);

// The first place in `code` whose bytes could be part of such an instruction, or NULL.
const uint8_t *modes_guess_access(const uint8_t *code, size_t size);

#endif
