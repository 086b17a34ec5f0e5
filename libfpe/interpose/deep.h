// A library that is opened with RTLD_DEEPBIND, as Julia opens all, finds glibc's functions before
// ours. It could then block our signals, or switch traps off, unseen.
#ifndef LIBFPE_INTERPOSE_DEEP_H
#define LIBFPE_INTERPOSE_DEEP_H

#include <link.h>

// Notes the mode of this thread's dlopen().
void deep_note_mode(int mode);

// If that was a deep one, points the module's calls at our functions. Needs the loader's lock.
// Stores a gap if it cannot.
void deep_rebind(const struct dl_phdr_info *module);

#endif
