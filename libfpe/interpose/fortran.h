// The errors and STOP statements with which a Fortran runtime ends the program.
#ifndef LIBFPE_INTERPOSE_FORTRAN_H
#define LIBFPE_INTERPOSE_FORTRAN_H

#include "libfpe/fault/fault.h"

#include <link.h>

// For a SIGABRT: sets the event and message if this thread's runtime has announced it.
// Async-signal-safe.
void fortran_explain_abort(struct fault *fault);

// Whether the module has the words with which a runtime stops.
bool module_has_fortran_runtime(const struct dl_phdr_info *module);

#endif
