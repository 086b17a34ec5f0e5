// Follows a faulting result (common/follow/trail.h) through x86-64 code. Async-signal-safe if the
// two functions that it is given are. It runs instructions with the program's stack pointer, so
// signals must be blocked, or be handled on an alternate stack that is not in use.
#ifndef COMMON_X86_64_FOLLOWER_H
#define COMMON_X86_64_FOLLOWER_H

#include "common/follow/overlay.h"
#include "common/x86_64/step.h"

enum { FPE_MAX_DEPTH = 1024 };

// Large, and aligned to 64. It starts as zeroes, and serves any number of trails, one at a time.
struct fpe_follower {
  // The caller sets these, and the overlay's `read` and `context`.
  const struct fpe_raw_fault *fault;
  // Gives NULL, and the fate that follows, if it has no step for the address.
  const struct fpe_step *(*find_step)(void *context, uint64_t address, enum fpe_fate *fate);

  struct fpe_registers layers[FPE_LAYERS];
  struct fpe_registers scratch;
  struct fpe_registers saved[FPE_LAYERS]; // as the dynamic linker does around its work
  struct fpe_progress {
    const struct fpe_quest *quest;
    struct fpe_trail *trail;
    unsigned trapped;
    unsigned raised;          // by the first hit, while masked
    unsigned flag;            // of those, what nobody has cleared
    enum fpe_runtime runtime; // of the last step
    bool is_scalar;
    bool takes_later_hits, has_doubts, marks_changed;
    bool has_just_returned, has_read_clock;
    bool awaits_result; // of a routine: see struct fpe_inner_calls
    uint64_t saved_at;
    uint64_t frame_end;   // of the outermost function reached; what lies below it is temporary
    uint64_t lowest_mark; // marks in memory lie between this and `frame_end`
    uint64_t dead_below;  // the frame of a function that has returned, until the next jump
    size_t depth;
  } progress;
  struct fpe_call {
    uint64_t return_slot;
    bool is_from_libc;
  } calls[FPE_MAX_DEPTH];
  struct fpe_overlay overlay;
};

// Starts a trail at the caller's `layers[FPE_VALUES]`, with no marks.
void fpe_follower_start(struct fpe_follower *follower, const struct fpe_quest *quest,
                        struct fpe_trail *trail);

// Runs the instruction that faulted, with its default result, and marks that result.
void fpe_follower_finish(struct fpe_follower *follower);

// Goes on until the trail has its fate.
void fpe_follower_run(struct fpe_follower *follower);

#endif
