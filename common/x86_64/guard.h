// What the reporter tells a process so that it can run a faulting instruction with no signal.
#ifndef COMMON_X86_64_GUARD_H
#define COMMON_X86_64_GUARD_H

#include <stdint.h>

enum fpe_register_file {
  FPE_FILE_UNKNOWN,
  FPE_FILE_FLAGS,
  FPE_FILE_GENERAL,
  FPE_FILE_MASK,
  FPE_FILE_VECTOR,
};

struct fpe_register_name {
  uint8_t file; // enum fpe_register_file
  uint8_t number;
};

// What running the instruction overwrites, and so what it takes to undo that.
struct fpe_outcome {
  struct fpe_register_name result; // the flags also stand for memory: neither needs putting back
  uint8_t width; // in bytes, of its widest vector; 0 for SSE, which keeps the rest
};

enum { FPE_GUARD_INPUTS = 3 };

// A proof that a lane's result is discarded whenever a few registers have certain values in that
// lane, whatever else the registers and the memory hold. The mask of `d > 0 ? m / d : 0` is one.
struct fpe_guard {
  uint16_t proven_lanes; // a bit for each; 0 if there is no guard
  uint8_t lane_count; // if more than 1, a lane that faults has a result of the largest size or NaN
  uint8_t lane_size;  // 4 or 8 bytes
  struct fpe_register_name inputs[FPE_GUARD_INPUTS]; // the unused ones are unknown
  uint64_t values[FPE_GUARD_INPUTS]; // a lane of a vector, a bit of a mask, or the arithmetic flags
};

#endif
