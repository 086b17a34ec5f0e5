// Following a faulting result through the code that comes next, bit by bit, until something acts on
// it or nothing depends on it any more. The reporter does it for a site's first hit, and the signal
// handler for later ones. Both work on copies of the registers and of memory.
#ifndef COMMON_FOLLOW_TRAIL_H
#define COMMON_FOLLOW_TRAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Each bit of the copy has a value and two marks.
enum fpe_layer {
  FPE_VALUES,
  FPE_MARKS,  // it may depend on the result that is followed
  FPE_DOUBTS, // it may depend on another fault or on the clock, so its value can clear no mark
  FPE_LAYERS
};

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
  FPE_FATE_CLOCK, // decides a branch, so the program may go the other way
  FPE_FATE_LEFT,  // by longjmp, an exception or a switch of stacks
};

static inline bool fpe_fate_is_use(enum fpe_fate fate) {
  return fate >= FPE_FATE_STORED && fate <= FPE_FATE_OUTPUT;
}

// The libraries that are known to exchange values with other code only as the ABI says.
enum fpe_runtime {
  FPE_RUNTIME_NONE,
  FPE_RUNTIME_LIBC,
  FPE_RUNTIME_LIBM,
  FPE_RUNTIME_OPENMP,    // LLVM's or Intel's, whose atomic operations take numbers
  FPE_RUNTIME_NO_FLOATS, // none of its functions takes a floating-point argument
};

// For a fault inside a math library, which raises it on a dummy value. The result to follow is then
// that of the library's routine, and "the faulting function" is the user's, which called it.
enum { FPE_MAX_INNER_CALLS = 6 };
struct fpe_inner_calls {
  uint8_t count;        // 0 for any other fault
  uint8_t result_depth; // how many of them are left when the routine has returned
  uint8_t result_size;
  uint8_t checked_lanes; // if not 0 the trail ends there, as gone if so many results are finite
  // Above the stack pointer at the fault. The outermost call is first.
  uint32_t return_slots[FPE_MAX_INNER_CALLS], frame_end;
};

// What the faulting function returns, if that is a number and is known. Without it, only a use by
// the caller counts.
struct fpe_returned {
  uint8_t size;
  bool is_float;
  struct fpe_inner_calls inner;
};

enum fpe_reach {
  FPE_REACH_THIS_HIT,
  // These take in the instruction's later faults in the same call, for up to half of the budget:
  FPE_REACH_OVERLAPPING_HITS, // those that come while something is still marked
  FPE_REACH_THIS_CALL,
  FPE_REACH_ANY_INPUT, // all of its result, with no reliance on any value
};

// What to follow.
struct fpe_quest {
  enum fpe_reach reach;
  uint64_t budget;    // in instructions
  uint64_t frame_end; // the function's canonical frame address, or 0 if unknown
  struct fpe_returned returned;
  // For the first `count` instructions, the exception flag is a result too where the code between
  // these addresses reads it. A runtime only saves and restores it.
  struct {
    uint64_t start, end, count;
  } flag_readers;
};

struct fpe_trail {
  enum fpe_fate fate;
  bool was_returned;    // the faulting function had returned by then
  bool was_in_variable; // a scalar result was stored in that function's own frame
  bool was_flag_read;
  uint64_t instruction_count;
  uint64_t later_hits;   // that were followed as well, and raised the same exceptions
  uint64_t last_address; // of the last instruction
};

#endif
