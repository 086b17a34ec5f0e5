// Runs one instruction of the stopped program here, in the reporter, on a copy of its registers.
// The processor itself thus says what an instruction gives and raises, and we need no model of it.
// Its memory operand is redirected to `registers->operand`, so it can touch nothing else.
#ifndef TRAPS_X86_64_EXECUTE_H
#define TRAPS_X86_64_EXECUTE_H

#include "traps/x86_64/machine.h"

enum { FPE_EXECUTE_CAPACITY = 1 << 15 }; // instructions that can be prepared

struct fpe_code {
  const uint8_t *entry;
  bool uses_xsave;
};

// Takes over SIGFPE, SIGILL and SIGSEGV until it is closed, so there is one at a time. Fails where
// the system forbids executable memory, and for the registers of another kind of processor.
bool fpe_execute_open(const struct fpe_machine *machine);
void fpe_execute_close(void);

// Refuses what could reach beyond the copy: jumps, the stack, system calls, segments and the like.
// A conditional jump is accepted, and sets `registers->operand[0]` to whether it is taken.
bool fpe_execute_prepare(const struct fpe_instruction *instruction, struct fpe_code *code);

// Returns 0, or the signal that it raised; after a signal only the flags in MXCSR have changed.
int fpe_execute(const struct fpe_code *code, struct fpe_registers *registers);

// Masks every floating-point exception, and drops a pending x87 one.
void fpe_execute_mask_exceptions(struct fpe_registers *registers);

#endif
