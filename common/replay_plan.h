// What the reporter asks of fpe_replay_serve(), and what it answers.
//
// The stopped thread forks a copy of its process for each start in the plan. A copy runs at full
// speed, and sums up what it has done at two checkpoints: when the faulting function returns, and
// when it would first act on the world, by a system call or a crash. It never gets to act.
#ifndef COMMON_REPLAY_PLAN_H
#define COMMON_REPLAY_PLAN_H

#include "common/record.h"

enum {
  FPE_REPLAY_COPIES = 6,
  FPE_REPLAY_XSAVE_SIZE = 2688,
  FPE_REPLAY_MAX_PAGES = 1 << 16, // that one copy may touch: 256 MB
  FPE_REPLAY_MAX_SECONDS = 10,    // for all copies, by the wall clock
};

struct fpe_replay_start {
  uint64_t gregs[FPE_RECORD_GREGS];
  uint8_t xsave[FPE_REPLAY_XSAVE_SIZE];
};

struct fpe_replay_plan {
  uint64_t frame_end;    // the function's canonical frame address, or 0 if unknown
  uint32_t milliseconds; // of processor time, for each copy
  uint32_t runs_on;      // 1 to go on past the return
  struct fpe_replay_start starts[FPE_REPLAY_COPIES];
};

// Checkpoints that a copy did not reach within its limits are left out.
struct fpe_replay_outcome {
  uint32_t count;
  uint32_t has_returned; // 1 if the first checkpoint is the function's return
  uint64_t digests[2];
};

struct fpe_replay_answer {
  struct fpe_replay_outcome outcomes[FPE_REPLAY_COPIES];
};

#endif
