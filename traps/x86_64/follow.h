// The reporter's side of following a result (common/follow/trail.h): it decodes the code that a
// trail comes to, and fetches the stopped process's memory, which is only read.
#ifndef TRAPS_X86_64_FOLLOW_H
#define TRAPS_X86_64_FOLLOW_H

#include "common/replay_plan.h"
#include "common/x86_64/step.h"
#include "traps/x86_64/lanes.h"

struct fpe_fault_site {
  const struct fpe_machine *machine; // as fpe_lanes_explain() left it
  const struct fpe_instruction *instruction;
  const struct fpe_lanes *lanes;
  const struct fpe_record *runtimes; // whose modules they are; NULL to trust none with the ABI
  uint64_t routine_end; // the canonical frame address of the runtime routine that was called, or 0
};

struct fpe_pursuit;

// `site` must outlive it. It opens the executor, so there is one at a time, and gives NULL where
// that fails.
struct fpe_pursuit *fpe_pursuit_open(const struct fpe_fault_site *site);
void fpe_pursuit_close(struct fpe_pursuit *pursuit);

// Each trail starts afresh at the fault.
struct fpe_trail fpe_pursuit_follow(struct fpe_pursuit *pursuit, const struct fpe_quest *quest);

// Fills in the plan's starts. Fails where the result is out of reach, as for an x87 store.
bool fpe_pursuit_plan_replays(struct fpe_pursuit *pursuit, struct fpe_replay_plan *plan);

// The instruction at `address`, or NULL if it cannot be read or there is no room for it.
const struct fpe_step *fpe_pursuit_step_at(struct fpe_pursuit *pursuit, uint64_t address);

// The text of an instruction that a trail came to, or "".
void fpe_pursuit_describe(struct fpe_pursuit *pursuit, uint64_t address, char *text, size_t size);

// Sends the signal handler all steps that the trails took, in pieces of up to `capacity` bytes.
// `send` gets the machine's context.
void fpe_pursuit_teach(const struct fpe_pursuit *pursuit, size_t capacity,
                       void (*send)(void *context, const void *lessons, size_t size));

#endif
