/* The first-batch check of the engine against the library that it replaces. */
#ifndef FPE_ME_BRIDGE_CHECK_H
#define FPE_ME_BRIDGE_CHECK_H

#include "matrix_elements/bridge/agreement.h"
#include "matrix_elements/bridge/library.h"
#include "matrix_elements/bridge/subprocess.h"

/* The fewest that every build of cudacpp accepts. */
enum { CHECK_EVENTS = 32 };

/* Gives the first events of a batch, which the engine has evaluated, to `handle`, a bridge of the
 * library's for CHECK_EVENTS events. Events that either cannot evaluate are left out of the tally.
 * Traps are off meanwhile: that library's crashes are a reason to replace it. */
agreement check_run(const fbridge_library *library, void **handle, const subprocess *sub,
                    fpe_me_precision precision, const fbridge_events *batch, size_t count);

#endif
