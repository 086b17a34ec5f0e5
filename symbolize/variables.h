/* Reads a frame's arguments and locals from the stopped process, and formats them. */
#ifndef SYMBOLIZE_VARIABLES_H
#define SYMBOLIZE_VARIABLES_H

#include "symbolize/activation.h"
#include "symbolize/module.h"

/* Adds to `place` the variables of the chain's scopes `outermost` to `innermost`. A local that is
 * optimised out is left out; such an argument has the value OPTIMISED_OUT. */
void variables_collect(const activation *call, scope_chain *chain, int outermost, int innermost,
                       arena *memory, frame *place);

#endif
