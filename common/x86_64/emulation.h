// Within the follower: memory, control, and the instructions that the processor cannot run for it.
// What goes wrong, or uses a marked value, stops the trail, and the caller may carry on regardless.
#ifndef COMMON_X86_64_EMULATION_H
#define COMMON_X86_64_EMULATION_H

#include "common/x86_64/follower.h"

// The first reason to stop is the one that counts.
static inline void follower_stop(struct fpe_follower *follower, enum fpe_fate fate) {
  if (follower->progress.trail->fate == FPE_FATE_PENDING)
    follower->progress.trail->fate = fate;
}

uint64_t follower_address(struct fpe_follower *follower, const struct fpe_memory_operand *operand);

// The bytes of each layer lie `stride` after those of the one before.
void follower_store(struct fpe_follower *follower, uint64_t address, const void *bytes,
                    size_t stride, size_t size);

// Before a step that is in another runtime than the last one, or leaves a runtime.
void follower_arrive(struct fpe_follower *follower, const struct fpe_step *step);

// Unmarks the frame of a function that has returned.
void follower_leave_dead_frame(struct fpe_follower *follower);

// For the kinds from FPE_STEP_JUMP on. The instruction pointer is already past `step`.
void follower_emulate(struct fpe_follower *follower, const struct fpe_step *step);

#endif
