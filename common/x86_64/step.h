// One instruction, digested so that it can be followed without a decoder. The reporter makes steps
// (traps/x86_64/lowering.h), and teaches them to the signal handler.
#ifndef COMMON_X86_64_STEP_H
#define COMMON_X86_64_STEP_H

#include "common/follow/trail.h"
#include "common/x86_64/influence.h"

enum { FPE_MAX_INSTRUCTION_SIZE = 15, FPE_MAX_CODE_SIZE = 400 };

enum fpe_step_kind {
  FPE_STEP_UNSUPPORTED,
  FPE_STEP_NOTHING,
  // The processor runs these, as `influence.code`:
  FPE_STEP_COMPUTE,
  FPE_STEP_DIVIDE, // of integers, which can trap; the first place is the divisor
  FPE_STEP_SIGNED_DIVIDE,
  FPE_STEP_READ_MODES, // and exception flags
  FPE_STEP_SET_MODES,
  FPE_STEP_READ_CLOCK, // the program will get another answer
  FPE_STEP_BRANCH,     // it sets the first byte of the memory operand if it is taken
  // The follower does these itself. Their operand is the first place.
  FPE_STEP_JUMP,
  FPE_STEP_CALL,
  FPE_STEP_RETURN,
  FPE_STEP_PUSH,
  FPE_STEP_POP,
  FPE_STEP_LEAVE,
  FPE_STEP_SET, // to the displacement
  FPE_STEP_SYSTEM_CALL,
  FPE_STEP_ZERO_VECTORS, // from the byte that the immediate gives
  FPE_STEP_SAVE_VECTORS,
  FPE_STEP_RESTORE_VECTORS,
  FPE_STEP_MOVE_STRING,
  FPE_STEP_FILL_STRING,
  FPE_STEP_GATHER, // the places are the data, the indices and the mask
  FPE_STEP_SCATTER,
};

enum { FPE_NO_REGISTER = 0xff };

struct fpe_memory_operand {
  uint64_t displacement; // with the instruction's own address added, if that is the base
  uint8_t base, index;   // general registers, or FPE_NO_REGISTER
  uint8_t scale;
  uint8_t size; // in bytes; 0 if there is no such operand
  bool is_short, is_thread_local;
  bool is_written;
  bool is_masked; // so that part of it may be missing
};

struct fpe_step {
  uint64_t address;
  uint8_t bytes[FPE_MAX_INSTRUCTION_SIZE], length;
  uint8_t kind; // enum fpe_step_kind
  bool can_raise, repeats;
  uint8_t runtime; // enum fpe_runtime
  uint16_t code_size;
  struct fpe_memory_operand memory;
  struct fpe_influence influence;
};

// A step on the wire, with the code that its influence points to. That code can be moved.
struct fpe_lesson {
  struct fpe_step step;
  uint8_t code[FPE_MAX_CODE_SIZE];
};

#endif
