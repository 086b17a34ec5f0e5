// The errors and STOP statements with which a Fortran runtime ends the program.
#ifndef LIBFPE_INTERPOSE_FORTRAN_H
#define LIBFPE_INTERPOSE_FORTRAN_H

#include "libfpe/fault/fault.h"

// For a SIGABRT: sets the event and message if this thread's runtime has announced it.
// Async-signal-safe.
void fortran_explain_abort(struct fault *fault);

#endif
