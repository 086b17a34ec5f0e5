// Whether the result of a floating-point fault mattered.
//
// Two methods check each other. Following the result (traps/verdict/follow.h) can prove that
// nothing depends on it, but goes only so far. Replays with other values (common/replay_plan.h) run
// at full speed and can prove that something does; their agreeing proves nothing, as `if (x == 3)`
// shows. So "discarded" takes the first kind of proof, and no objection from the second.
#ifndef TRAPS_VERDICT_VERDICT_H
#define TRAPS_VERDICT_VERDICT_H

#include "common/replay_plan.h"
#include "traps/verdict/follow.h"

enum fpe_answer { FPE_UNKNOWN, FPE_USED, FPE_DISCARDED };

struct fpe_verdict {
  enum fpe_answer answer;
  char reason[400]; // one or two sentences for the user
};

struct fpe_verdict_request {
  struct fpe_fault_site site;
  bool is_in_runtime; // such as libm, which raises exceptions with dummy operations
  // Has the stopped process serve the plan; `context` is the machine's. Returns whether it did.
  bool (*replay)(void *context, const struct fpe_replay_plan *plan,
                 struct fpe_replay_answer *answer);
};

void fpe_verdict_reach(const struct fpe_verdict_request *request, struct fpe_verdict *verdict);

#endif
