// Operations that are there only to raise an exception. A math library or a software float reports
// an error so, and returns another value. Linked statically, it need have no name to be known by.
#ifndef TRAPS_X86_64_DUMMY_H
#define TRAPS_X86_64_DUMMY_H

#include "traps/x86_64/follow.h"

// Whether the fault's result is a scalar, and no path of the code is seen to read it. No optimiser
// keeps such an operation unless it is told to. The executor must be open.
bool fpe_fault_may_be_dummy(const struct fpe_fault_site *site, bool returns_float);

#endif
