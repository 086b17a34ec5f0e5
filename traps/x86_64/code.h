// Wraps one instruction in a function that runs it on a copy of the registers. Its memory operand
// is redirected to `registers->operand`, so it can touch nothing else. A conditional jump only sets
// `registers->operand[0]` to whether it is taken.
#ifndef TRAPS_X86_64_CODE_H
#define TRAPS_X86_64_CODE_H

#include "common/x86_64/step.h"
#include "traps/x86_64/machine.h"

// Writes an fpe_code that works at any address and in any thread, and gives its size. Gives 0 for
// what could reach beyond the copy: other jumps, the stack, system calls, segments and the like.
size_t fpe_code_write(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                      uint8_t code[static FPE_MAX_CODE_SIZE]);

// Whether that code depends on MXCSR, and can set its flags.
bool fpe_code_uses_modes(const struct fpe_instruction *instruction);

#endif
