// Digests a decoded instruction for the follower.
#ifndef TRAPS_X86_64_LOWERING_H
#define TRAPS_X86_64_LOWERING_H

#include "common/x86_64/step.h"
#include "traps/x86_64/execute.h"

// Needs the executor open, and the step's code lasts as long. What cannot be followed gives a step
// of the kind FPE_STEP_UNSUPPORTED. Leaves `runtime` unset.
void fpe_step_lower(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                    struct fpe_step *step);

struct fpe_memory_operand fpe_memory_lower(const struct fpe_instruction *instruction,
                                           const ZydisDecodedOperand *operand);

#endif
