// Describes an instruction for the tagging of its NaNs.
#ifndef TRAPS_X86_64_MAKER_H
#define TRAPS_X86_64_MAKER_H

#include "common/x86_64/maker.h"
#include "symbolize/x86_64/decode.h"

// All zeros unless it is SSE or AVX arithmetic on floats or doubles.
struct fpe_maker fpe_maker_of(const struct fpe_instruction *instruction);

#endif
