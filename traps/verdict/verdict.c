#include "traps/verdict/verdict.h"

#include "traps/x86_64/guard.h"

#include "traps/x86_64/dummy.h"

#include <stdio.h>
#include <string.h>

// In instructions followed, and in milliseconds of processor time for each copy. Neither depends on
// the machine's load.
enum {
  BUDGET = 2000000,
  GLANCE_BUDGET = 100000, // at later hits that the program will come to anyway
  FLAG_WATCH = 20000,
  CHECKING_MILLISECONDS = 30,
  SEARCHING_MILLISECONDS = 500,
};

// Each takes as long as thousands of hits that the signal handler judges.
enum { MAX_CONSULTATIONS = 32 };

struct hearing {
  const struct fpe_verdict_request *request;
  struct fpe_pursuit *pursuit;
  struct fpe_verdict *verdict;
};

// Replays.

enum replays { REPLAYS_SAY_NOTHING, REPLAYS_STORE_OTHERWISE, REPLAYS_ACT_OTHERWISE };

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

static enum replays replay(const struct hearing *hearing, bool is_only_a_check) {
  const struct fpe_verdict_request *request = hearing->request;
  struct fpe_replay_plan plan = {.frame_end = request->frame_end,
                                 .milliseconds = is_only_a_check ? CHECKING_MILLISECONDS
                                                                 : SEARCHING_MILLISECONDS,
                                 .runs_on = !is_only_a_check};
  struct fpe_replay_answer answer;
  return fpe_pursuit_plan_replays(hearing->pursuit, &plan) &&
                 request->replay(request->site.machine->context, &plan, &answer)
             ? compare(&answer)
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
  case FPE_FATE_CLOCK:
    return "where the time of day decides a branch";
  case FPE_FATE_LEFT:
    return "where the program leaves the function without returning";
  default:
    return "at an instruction that cannot be followed";
  }
}

#define CONCLUDE(conclusion, ...)                                                                  \
  (hearing->verdict->answer = (conclusion),                                                        \
   snprintf(hearing->verdict->reason, sizeof hearing->verdict->reason, __VA_ARGS__))
#define UNKNOWN "Whether the result is used is unknown: "

// Trails.

static struct fpe_trail follow(const struct hearing *hearing, enum fpe_reach reach) {
  const struct fpe_verdict_request *request = hearing->request;
  struct fpe_quest quest = {.reach = reach,
                            .budget = BUDGET,
                            .frame_end = request->frame_end,
                            .returned = request->returned};
  if (reach == FPE_REACH_THIS_CALL && request->greeting->keep_going)
    quest.budget = GLANCE_BUDGET;
  if (reach == FPE_REACH_THIS_CALL && request->flag_readers == FPE_READ_INLINE && request->module) {
    quest.flag_readers.start = request->module->start;
    quest.flag_readers.end = request->module->end;
    quest.flag_readers.count = FLAG_WATCH;
  }
  return fpe_pursuit_follow(hearing->pursuit, &quest);
}

static void conclude_discarded(const struct hearing *hearing) {
  const struct fpe_verdict_request *request = hearing->request;
  const bool is_proven = request->site.lanes->unit == FPE_UNIT_VECTOR &&
                         follow(hearing, FPE_REACH_ANY_INPUT).fate == FPE_FATE_GONE;
  CONCLUDE(FPE_DISCARDED,
           "The result is discarded: nothing that the program keeps, prints or decides depends on "
           "it (shown for %s).",
           is_proven ? "every input" : "each hit in this run");
  hearing->verdict->judging = is_proven ? FPE_JUDGING_PROVEN : FPE_JUDGING_EACH_HIT;
  if (is_proven || !request->may_run_on)
    return;
  fpe_pursuit_teach(hearing->pursuit, FPE_CHANNEL_MAX_PAYLOAD, request->teach);
  if (!request->returned.inner.count) // or else the result is a call's, not the instruction's
    hearing->verdict->guard = fpe_guard_find(hearing->pursuit, &request->site, request->returned,
                                             request->returns_nothing);
}

static void conclude_gone(const struct hearing *hearing, const struct fpe_trail *trail) {
  const struct fpe_verdict_request *request = hearing->request;
  const struct fpe_trail later = follow(hearing, FPE_REACH_THIS_CALL);
  if (fpe_fate_is_use(later.fate) && !later.was_flag_read)
    CONCLUDE(FPE_USED,
             "The result is used, though not this time: the instruction faults again in the same "
             "call, and that result %s.",
             describe_fate(later.fate));
  else if (request->is_in_runtime)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "a library may raise an exception on a dummy value, to report "
                                  "an error in another.");
  else if (fpe_fate_is_use(later.fate) || request->flag_readers == FPE_READ_BY_CALL)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "nothing comes of the value, but the program reads the exception "
                                  "flags, and this operation sets one.");
  else if (trail->was_in_variable)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "it is kept on the stack, perhaps in a variable, but with this "
                                  "input nothing else comes of it.");
  else if (!request->returned.inner.count &&
           fpe_fault_may_be_dummy(&request->site, request->returned.is_float))
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "no code is seen to read it, so it may be a dummy value that "
                                  "reports an error in another.");
  else if (replay(hearing, true) != REPLAYS_SAY_NOTHING)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "nothing was seen to depend on it, yet replays with other "
                                  "values ended otherwise.");
  else if (request->greeting->consultations >= MAX_CONSULTATIONS)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "judging each hit takes too long here.");
  else
    conclude_discarded(hearing);
}

static void conclude_unfinished(const struct hearing *hearing, const struct fpe_trail *trail) {
  const enum replays replays = replay(hearing, false);
  char last[128] = "";
  if (trail->fate == FPE_FATE_UNSUPPORTED)
    fpe_pursuit_describe(hearing->pursuit, trail->last_address, last, sizeof last);
  if (replays != REPLAYS_SAY_NOTHING)
    CONCLUDE(
        FPE_USED, "The result is used: replays with other values in its place changed what %s.",
        replays == REPLAYS_STORE_OTHERWISE ? "the function stores" : "the program goes on to do");
  else if (!trail->instruction_count && fpe_machine_is_past_fault(hearing->request->site.machine))
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "the x87 reports late, and other code may have read it already.");
  else if (!trail->instruction_count)
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "the instruction cannot be run again here.");
  else
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "it is still held %llu instructions later, %s%s%s%s.",
             (unsigned long long)trail->instruction_count, describe_fate(trail->fate),
             *last ? " (" : "", last, *last ? ")" : "");
}

// Where a vector function's results are all finite, whatever it raised on the way was no error.
static void judge_vector_call(const struct hearing *hearing) {
  const enum fpe_fate fate = follow(hearing, FPE_REACH_THIS_HIT).fate;
  if (fate == FPE_FATE_GONE) {
    CONCLUDE(
        FPE_DISCARDED,
        "The result is discarded: it is an inner step of a function whose results are all finite.");
    hearing->verdict->judging = FPE_JUDGING_EACH_HIT;
    fpe_pursuit_teach(hearing->pursuit, FPE_CHANNEL_MAX_PAYLOAD, hearing->request->teach);
  } else {
    CONCLUDE(FPE_UNKNOWN, UNKNOWN "%s.",
             fate == FPE_FATE_RETURNED ? "the call returns an infinity or a NaN in some lane"
                                       : "the call cannot be followed to its end");
  }
}

static void judge_hit(const struct hearing *hearing) {
  const struct fpe_trail trail = follow(hearing, FPE_REACH_THIS_HIT);
  if (fpe_fate_is_use(trail.fate))
    CONCLUDE(FPE_USED, "The result is used: it, or a value made from it, %s%s.",
             trail.was_returned ? "is returned and then " : "", describe_fate(trail.fate));
  else if (trail.fate == FPE_FATE_GONE)
    conclude_gone(hearing, &trail);
  else
    conclude_unfinished(hearing, &trail);
}

// The gravest hit gives the site its verdict.
static void add_earlier_hits(const struct hearing *hearing) {
  struct fpe_verdict *verdict = hearing->verdict;
  const enum fpe_answer earlier = hearing->request->greeting->earlier.answer;
  const unsigned long long judged = hearing->request->hit - 1;
  const size_t length = strlen(verdict->reason);
  if (judged && earlier == FPE_DISCARDED && verdict->answer != FPE_DISCARDED)
    snprintf(verdict->reason + length, sizeof verdict->reason - length,
             " Before this one, %llu %s judged, and discarded.", judged,
             judged == 1 ? "hit was" : "hits were");
  if (earlier <= verdict->answer)
    return;
  verdict->judging = FPE_JUDGING_OVER;
  CONCLUDE(earlier, "%s",
           earlier == FPE_USED ? "The result is used, though not this time: an earlier one was."
                               : UNKNOWN "an earlier hit could not be judged.");
}

void fpe_verdict_reach(const struct fpe_verdict_request *request, struct fpe_verdict *verdict) {
  const struct hearing *hearing =
      &(struct hearing){request, fpe_pursuit_open(&request->site), verdict};
  verdict->judging = FPE_JUDGING_OVER;
  verdict->guard = (struct fpe_guard){0};
  if (hearing->pursuit) {
    (request->returned.inner.checked_lanes ? judge_vector_call : judge_hit)(hearing);
    fpe_pursuit_close(hearing->pursuit);
  } else {
    CONCLUDE(FPE_UNKNOWN,
             UNKNOWN "this system forbids the executable memory that it takes to tell.");
  }
  add_earlier_hits(hearing);
}
