// Runs one instruction of the stopped program here, in the reporter, on a copy of its registers.
// The processor itself thus says what an instruction gives and raises, and we need no model of it.
#ifndef TRAPS_X86_64_EXECUTE_H
#define TRAPS_X86_64_EXECUTE_H

#include "traps/x86_64/code.h"

enum { FPE_EXECUTE_CAPACITY = 1 << 15 }; // instructions that can be prepared

// Takes over SIGFPE, SIGILL and SIGSEGV until it is closed, so there is one at a time. Fails where
// the system forbids executable memory, and for the registers of another kind of processor.
bool fpe_execute_open(const struct fpe_machine *machine);
void fpe_execute_close(void);

// Gives code that lasts until the executor is closed, and unless NULL its size. Gives NULL for what
// fpe_code_write() refuses, and once the executor is full.
fpe_code *fpe_execute_prepare(const struct fpe_instruction *instruction, uint16_t *size);

// Calls `function`, which may call such code. Returns 0, or the signal that cut it short.
int fpe_execute_guarded(void (*function)(void *), void *argument);

// The same for one instruction; after a signal only the flags in MXCSR have changed.
int fpe_execute(fpe_code *code, struct fpe_registers *registers);

#endif
