// Whether the result of a floating-point fault mattered.
//
// Two methods check each other. Following the result (common/follow/trail.h) can prove that
// nothing depends on it, but goes only so far. Replays with other values (common/replay_plan.h) run
// at full speed and can prove that something does; their agreeing proves nothing, as `if (x == 3)`
// shows. So "discarded" takes the first kind of proof, and no objection from the second.
#ifndef TRAPS_VERDICT_VERDICT_H
#define TRAPS_VERDICT_VERDICT_H

#include "common/channel.h"
#include "traps/x86_64/follow.h"

struct fpe_verdict {
  enum fpe_answer answer;
  enum fpe_judging judging;
  struct fpe_guard guard;
  char reason[400]; // one or two sentences for the user
};

// Who could learn of the fault from the exception flag, whatever becomes of the result.
enum fpe_flag_readers {
  FPE_READ_BY_NOBODY, // the program traps the exception itself, so it never gets that far
  FPE_READ_INLINE,    // only an instruction in `module`
  FPE_READ_BY_CALL,   // the program imports a function that tests the flags
};

struct fpe_verdict_request {
  struct fpe_fault_site site;
  const struct fpe_greeting *greeting;
  uint64_t hit;       // its number, from 1
  uint64_t frame_end; // the function's canonical frame address, or 0 if unknown
  struct fpe_returned returned;
  bool returns_nothing;
  const struct fpe_raw_module *module; // or NULL
  enum fpe_flag_readers flag_readers;
  bool is_in_runtime; // such as libm, which raises exceptions with dummy operations
  bool may_run_on;
  // Both get the machine's context. The first has the stopped process serve the plan, and returns
  // whether it did.
  bool (*replay)(void *context, const struct fpe_replay_plan *plan,
                 struct fpe_replay_answer *answer);
  void (*teach)(void *context, const void *lessons, size_t size);
};

// The verdict is on all of the site's hits so far. What cannot be shown gives FPE_UNKNOWN.
// It keeps nothing of the request, and opens the executor meanwhile.
void fpe_verdict_reach(const struct fpe_verdict_request *request, struct fpe_verdict *verdict);

#endif
