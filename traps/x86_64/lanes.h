// Which lanes of the instruction behind a SIGFPE raised what, on which operands, and why.
#ifndef TRAPS_X86_64_LANES_H
#define TRAPS_X86_64_LANES_H

#include "traps/x86_64/execute.h"
#include "traps/x86_64/operation.h"
#include "traps/x86_64/trace/moves.h"

enum { FPE_MAX_LANES = 32, FPE_CAUSE_SIZE = 256 };

// The first six are the flag bits of MXCSR and of the x87 status word.
enum fpe_raised {
  FPE_RAISED_INVALID = 1,
  FPE_RAISED_DENORMAL = 2,
  FPE_RAISED_DIVIDE_BY_ZERO = 4,
  FPE_RAISED_OVERFLOW = 8,
  FPE_RAISED_UNDERFLOW = 16,
  FPE_RAISED_INEXACT = 32,
  FPE_RAISED_INTEGER_DIVIDE = 64,
};

enum fpe_unit { FPE_UNIT_INTEGER, FPE_UNIT_X87, FPE_UNIT_VECTOR };

struct fpe_lane {
  int index;
  enum fpe_raised raised;
  int operand_count; // 0 where they are lost, as after an x87 overflow
  struct fpe_number operands[FPE_MAX_SOURCES];
  char cause[FPE_CAUSE_SIZE]; // "0 / 0", "square root of -4", "3e+12 does not fit an int"
};

struct fpe_lanes {
  enum fpe_unit unit;
  enum fpe_raised raised; // the gravest among the lanes
  struct fpe_operation operation;
  bool was_flushed;    // denormals-are-zero made an operand 0
  bool may_be_flushed; // that, or an operand is 0 while flush-to-zero is on
  int count;           // 0 if no single lane can be named; `raised` is set all the same
  struct fpe_lane faulting[FPE_MAX_LANES];
};

// Explains the fault in `machine`'s record. `instruction` is NULL if it could not be decoded.
// `machine->registers.operand` is left holding its memory operand. It opens the executor meanwhile,
// and names no lane where that fails, or the operand cannot be read.
void fpe_lanes_explain(struct fpe_machine *machine, const struct fpe_instruction *instruction,
                       struct fpe_lanes *lanes);

// Where the instruction has an operand of a lane. False for an integer dividend, which is in two.
bool fpe_lanes_locate(const struct fpe_lanes *lanes, int lane, int operand, struct fpe_spot *spot);

#endif
