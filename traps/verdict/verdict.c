#include "traps/verdict/verdict.h"

#include <stdio.h>
#include <string.h>

// In instructions followed, and in milliseconds of processor time for each copy. Neither depends on
// the machine's load.
enum {
  FIRST_HIT_BUDGET = 2000000,
  LATER_HITS_BUDGET = 100000,
  CHECKING_MILLISECONDS = 30,
  SEARCHING_MILLISECONDS = 500,
};

_Static_assert((int)FPE_REPLAY_XSAVE_SIZE == (int)FPE_XSAVE_SIZE, "a start holds all registers");

// Replays.

enum replays { REPLAYS_SAY_NOTHING, REPLAYS_STORE_OTHERWISE, REPLAYS_ACT_OTHERWISE };

// The first and the last copy keep the default result. The others get zeros, ones (a NaN, -1 or
// "true"), and a large number of each sign.
static void vary(const struct fpe_operation *operation, int copy, const struct fpe_registers *marks,
                 struct fpe_registers *registers) {
  if (copy == 0 || copy == FPE_REPLAY_COPIES - 1)
    return;
  uint8_t pattern[16];
  memset(pattern, copy == 2 ? 0xff : 0, sizeof pattern);
  const enum fpe_format format = fpe_format_of_size(operation->result_size);
  const size_t size = fpe_format_size(format);
  for (size_t start = 0; copy > 2 && start + size <= sizeof pattern; start += size)
    fpe_number_store(format, copy == 3 ? 1e30L : -1e30L, pattern + start);
  for (size_t i = 0; i < offsetof(struct fpe_registers, rip); i++) {
    uint8_t *byte = fpe_registers_at(registers, (ptrdiff_t)i);
    *byte ^= (*byte ^ pattern[i % sizeof pattern]) & ((const uint8_t *)marks)[i];
  }
}

static bool differ_at(const struct fpe_replay_outcome *a, const struct fpe_replay_outcome *b,
                      uint32_t checkpoint) {
  return checkpoint < a->count && checkpoint < b->count &&
         a->digests[checkpoint] != b->digests[checkpoint];
}

static enum replays compare(const struct fpe_replay_answer *answer) {
  const struct fpe_replay_outcome *first = answer->outcomes, *last = first + FPE_REPLAY_COPIES - 1;
  // Equal starts must give equal ends, which they do not in code that reads a clock.
  for (uint32_t at = 0; at < first->count && at < last->count && !differ_at(first, last, at); at++)
    for (const struct fpe_replay_outcome *other = first + 1; other < last; other++)
      if (differ_at(first, other, at))
        return at == 0 && first->has_returned && other->has_returned ? REPLAYS_STORE_OTHERWISE
                                                                     : REPLAYS_ACT_OTHERWISE;
  return REPLAYS_SAY_NOTHING;
}

static enum replays replay(const struct fpe_verdict_request *request, bool is_only_a_check) {
  const struct fpe_fault_site *site = &request->site;
  struct fpe_registers finished, marks;
  if (!fpe_follow_finish(site, &finished, &marks))
    return REPLAYS_SAY_NOTHING;
  struct fpe_replay_plan plan = {.return_slot = site->frame_end ? site->frame_end - 8 : 0,
                                 .milliseconds = is_only_a_check ? CHECKING_MILLISECONDS
                                                                 : SEARCHING_MILLISECONDS,
                                 .runs_on = !is_only_a_check};
  for (int copy = 0; copy < FPE_REPLAY_COPIES; copy++) {
    struct fpe_registers registers = finished;
    vary(&site->lanes->operation, copy, &marks, &registers);
    fpe_machine_export(site->machine, &registers, plan.starts[copy].gregs);
    memcpy(plan.starts[copy].xsave, registers.xsave, FPE_XSAVE_SIZE);
  }
  struct fpe_replay_answer answer;
  return request->replay(site->machine->context, &plan, &answer) ? compare(&answer)
                                                                 : REPLAYS_SAY_NOTHING;
}

// Words.

static const char *describe_fate(enum fpe_fate fate) {
  switch (fate) {
  case FPE_FATE_STORED:
    return "is stored in memory";
  case FPE_FATE_RETURNED:
    return "is what the function returns";
  case FPE_FATE_BRANCH:
    return "decides a branch";
  case FPE_FATE_ADDRESS:
    return "goes into an address";
  case FPE_FATE_OUTPUT:
    return "reaches the program's output or exit status";
  case FPE_FATE_TOO_LONG:
    return "at the limit of how far a result is followed";
  case FPE_FATE_SYSTEM_CALL:
    return "at a system call";
  case FPE_FATE_CRASH:
    return "where the program would crash, or reads memory that cannot be copied";
  case FPE_FATE_LEFT:
    return "where the program leaves the function without returning";
  default:
    return "at an instruction that cannot be followed";
  }
}

#define CONCLUDE(conclusion, ...)                                                                  \
  (verdict->answer = (conclusion), snprintf(verdict->reason, sizeof verdict->reason, __VA_ARGS__))
#define UNKNOWN "Whether the result is used is unknown: "

static void conclude_used(const struct fpe_trail *trail, struct fpe_verdict *verdict) {
  CONCLUDE(FPE_USED, "The result is used: it, or a value made from it, %s%s.",
           trail->was_returned ? "is returned and then " : "", describe_fate(trail->fate));
}

static void conclude_gone(const struct fpe_verdict_request *request, const struct fpe_trail *trail,
                          struct fpe_verdict *verdict) {
  struct fpe_trail later = {0};
  if (request->site.lanes->unit == FPE_UNIT_VECTOR)
    fpe_follow(&request->site, true, LATER_HITS_BUDGET, &later);
  if (fpe_fate_is_use(later.fate))
    CONCLUDE(FPE_USED,
             "The result is used, though not this time: the instruction faults again in the same "
             "call, and that result %s.",
             describe_fate(later.fate));
  else if (request->is_in_runtime)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "a library may raise an exception on a dummy value, to report "
                                  "an error in another.");
  else if (trail->was_in_variable)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "it is kept on the stack, perhaps in a variable, but with this "
                                  "input nothing else comes of it.");
  else if (replay(request, true) != REPLAYS_SAY_NOTHING)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "nothing was seen to depend on it, yet replays with other "
                                  "values ended otherwise.");
  else
    CONCLUDE(FPE_DISCARDED, "The result is discarded: nothing that the program keeps, prints or "
                            "decides depends on it (shown for this input, at the first hit).");
}

static void conclude_unfinished(const struct fpe_verdict_request *request,
                                const struct fpe_trail *trail, struct fpe_verdict *verdict) {
  const enum replays replays = replay(request, false);
  if (replays != REPLAYS_SAY_NOTHING)
    CONCLUDE(
        FPE_USED, "The result is used: replays with other values in its place changed what %s.",
        replays == REPLAYS_STORE_OTHERWISE ? "the function stores" : "the program goes on to do");
  else if (!trail->instruction_count && request->site.lanes->unit == FPE_UNIT_X87)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "the x87 reports late, and other code may have read it already.");
  else if (!trail->instruction_count)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "the instruction cannot be run again here.");
  else
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "it is still held %llu instructions later, %s%s%s%s.",
             (unsigned long long)trail->instruction_count, describe_fate(trail->fate),
             trail->fate == FPE_FATE_UNSUPPORTED ? " (" : "",
             trail->fate == FPE_FATE_UNSUPPORTED ? trail->last_instruction : "",
             trail->fate == FPE_FATE_UNSUPPORTED ? ")" : "");
}

void fpe_verdict_reach(const struct fpe_verdict_request *request, struct fpe_verdict *verdict) {
  if (!fpe_execute_open(request->site.machine)) {
    CONCLUDE(FPE_UNKNOWN,
             UNKNOWN "this system forbids the executable memory that it takes to tell.");
    return;
  }
  struct fpe_trail trail;
  fpe_follow(&request->site, false, FIRST_HIT_BUDGET, &trail);
  if (fpe_fate_is_use(trail.fate))
    conclude_used(&trail, verdict);
  else if (trail.fate == FPE_FATE_GONE)
    conclude_gone(request, &trail, verdict);
  else
    conclude_unfinished(request, &trail, verdict);
  fpe_execute_close();
}
