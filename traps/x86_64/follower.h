// The state behind traps/verdict/follow.h, and the instructions that the executor cannot run for
// it: jumps, calls, the stack, strings, gathers and system calls.
#ifndef TRAPS_X86_64_FOLLOWER_H
#define TRAPS_X86_64_FOLLOWER_H

#include "traps/verdict/follow.h"
#include "traps/verdict/overlay.h"
#include "traps/x86_64/influence.h"

enum { STEP_SLOTS = FPE_EXECUTE_CAPACITY, MAX_DEPTH = 1024 };

struct step {
  struct fpe_instruction instruction;
  const ZydisDecodedOperand *memory;
  bool is_executable;
  struct fpe_influence influence;
};

struct follower {
  struct fpe_machine machine;
  struct fpe_registers marks;
  struct fpe_registers saved, saved_marks; // by XSAVE, as the dynamic linker does around its work
  uint64_t saved_at;
  const struct fpe_fault_site *site;
  struct fpe_trail *trail;
  uint64_t cost;
  bool marks_changed;
  uint64_t frame_end;   // of the outermost function reached; what lies below it is temporary
  uint64_t lowest_mark; // marks in memory lie between this and `frame_end`
  size_t depth;
  uint64_t return_slots[MAX_DEPTH];
  size_t step_count;
  struct step *steps[STEP_SLOTS];
  struct fpe_overlay overlay;
};

// A value of up to 64 bits, with its marks.
struct word {
  uint64_t value, marks;
};

// The first reason to stop is the one that counts.
void follower_stop(struct follower *follower, enum fpe_fate fate);
void follower_stop_at_missing_memory(struct follower *follower);

// Each of these stops the follower if it makes use of a marked value.
uint64_t follower_address(struct follower *follower, const struct step *step,
                          const ZydisDecodedOperand *operand);
void follower_store(struct follower *follower, uint64_t address, const void *bytes,
                    const void *marks, size_t size);
void follower_jump(struct follower *follower, struct word target);

// The instruction pointer is already past `step`. Returns false if it is not one of ours.
bool follower_emulate(struct follower *follower, const struct step *step);

#endif
