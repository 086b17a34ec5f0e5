// For tests: lets the processor really trap in this process, and gives the stopped thread's state
// as the reporter would have it.
#ifndef TRAPS_TESTS_STOPPED_H
#define TRAPS_TESTS_STOPPED_H

#include "traps/x86_64/lanes.h"

enum {
  TRAP_DEFAULT = FPE_RAISED_INVALID | FPE_RAISED_DIVIDE_BY_ZERO | FPE_RAISED_OVERFLOW,
  TRAP_ALL = TRAP_DEFAULT | FPE_RAISED_UNDERFLOW | FPE_RAISED_DENORMAL,
  MODE_DENORMALS_ARE_ZERO = 1 << 6,
  MODE_FLUSH_TO_ZERO = 1 << 15,
};

struct stopped {
  struct fpe_machine machine;
  struct fpe_instruction instruction;
  struct fpe_lanes lanes;
  struct fpe_raw_fault fault;
  unsigned flags; // those of MXCSR, as the processor set them
};

// Calls `function` with the exceptions in `trapped` unmasked and the MXCSR bits in `modes` set.
// Returns whether it trapped, and if so explains the trap in `stopped`, unless that is NULL. The
// function is not resumed, and its stack is left as it was.
bool stopped_run(void (*function)(void), unsigned trapped, unsigned modes, struct stopped *stopped);

// The stack pointer from which it calls `function`.
uint64_t stopped_frame_end(void);

// Whether the processor has "avx", "avx2", "fma", "avx512f" or "avx512vl"; "" is always there.
// Says once for each that its tests are skipped.
bool stopped_has(const char *feature);

#endif
