// Follows the result of the faulting lanes through the code that comes next, bit by bit, until
// something acts on it or nothing depends on it any more. All of it happens in the reporter, on
// copies of the registers and of memory; the stopped process is only read.
#ifndef TRAPS_VERDICT_FOLLOW_H
#define TRAPS_VERDICT_FOLLOW_H

#include "traps/x86_64/lanes.h"

enum fpe_fate {
  FPE_FATE_PENDING,
  FPE_FATE_GONE, // all that depended on it was overwritten, or went out of scope
  // It was used:
  FPE_FATE_STORED, // outside the frame of the function that held it
  FPE_FATE_RETURNED,
  FPE_FATE_BRANCH,
  FPE_FATE_ADDRESS,
  FPE_FATE_OUTPUT, // passed to a system call
  // It was still held when we had to stop:
  FPE_FATE_TOO_LONG,
  FPE_FATE_SYSTEM_CALL,
  FPE_FATE_UNSUPPORTED,
  FPE_FATE_CRASH,
  FPE_FATE_LEFT, // by longjmp, an exception or a switch of stacks
};

struct fpe_trail {
  enum fpe_fate fate;
  bool was_returned;    // the faulting function had returned by then
  bool was_in_variable; // a scalar result was stored in that function's own frame
  uint64_t instruction_count;
  char last_instruction[128];
};

struct fpe_fault_site {
  const struct fpe_machine *machine; // as fpe_lanes_explain() left it
  const struct fpe_instruction *instruction;
  const struct fpe_lanes *lanes;
  uint64_t frame_end; // the function's canonical frame address, or 0 if unknown
  // The number that the function returns, if known. Without it, only a use by the caller counts.
  size_t result_size;
  bool result_is_float;
  const struct fpe_raw_module *libc; // NULL if unknown
};

// Finishes the instruction with its default result, and marks that result's bits. Needs the
// executor open, like the next. Fails where the result is out of reach, as for an x87 store.
bool fpe_follow_finish(const struct fpe_fault_site *site, struct fpe_registers *registers,
                       struct fpe_registers *marks);

// `budget` counts instructions run, experiments included. With `every_hit` it goes on until the
// function returns, and also follows each later fault of the same instruction.
void fpe_follow(const struct fpe_fault_site *site, bool every_hit, uint64_t budget,
                struct fpe_trail *trail);

static inline bool fpe_fate_is_use(enum fpe_fate fate) {
  return fate >= FPE_FATE_STORED && fate <= FPE_FATE_OUTPUT;
}

#endif
