// Built with general registers only, for hot_decide().
#include "libfpe/fault/hot.h"

#include "libfpe/fault/shortcuts.h"
#include "libfpe/fault/unwind.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/modules.h"
#include "libfpe/patch/executable.h"
#include "libfpe/patch/patch.h"
#include "libfpe/x86_64/hot_stub.h"

#include <stdatomic.h>

enum {
  HITS_BEFORE_PATCHING = 512, // they have cost several times as much as patching does
  MAX_PATCHES = 1 << 13,
  RUNS_PER_HIT = 32, // through the stub, that cost as much as one signal
  MAX_BALANCE = 1 << 16,
  RUNS_PER_SETTLING = 1024,
  TALLIES = 32,
  COUNT_MARGIN = 1 << 12, // more than the threads that can be between a test and their count
};

// One patch of one instruction. When that gets hot again it has another.
struct hot {
  struct hot_stub stub;
  _Atomic(sighandler_t) fatal_handler;
  _Atomic int64_t balance; // what the patch has saved lately, in runs
  uint64_t patience;       // how often the instruction must be due before its next patch
  uint64_t times_due;      // since this one has gone
};

// Under executable_lock().
static struct hot hots[MAX_PATCHES];
static size_t hot_count;

static bool is_frozen;

// What this thread has not yet added to a balance. Patches may share one, which only blurs it.
static _Thread_local struct tally { uint16_t runs, hits; } tallies[TALLIES];

// In the stub.

static bool patch_still_pays(struct hot *hot, bool is_hit) {
  struct tally *tally = &tallies[(size_t)(hot - hots) % TALLIES];
  tally->hits += is_hit;
  if (++tally->runs < RUNS_PER_SETTLING)
    return true;
  const int64_t balance = hot->balance + (int64_t)tally->hits * RUNS_PER_HIT - tally->runs;
  hot->balance = balance < MAX_BALANCE ? balance : MAX_BALANCE;
  *tally = (struct tally){0};
  // A neighbour's patch may have left no room for our jump.
  return balance > 0 && patch_is_jump(hot->stub.instruction.address);
}

// The hit's site, or NULL if it needs more than counting.
static struct site *site_find(const struct hot_run *run, unsigned kind) {
  const struct hit *hit = shortcuts_find_at(run->stub->instruction.address, run->sp, run->fp, kind);
  if (!hit || !site_lets_run_on(hit->site))
    return NULL;
  struct site *site = hit->site;
  const struct fpe_decision *decision = &site->decision;
  // After a long trail the next hits are taken as judged, so none of them may be skipped.
  if (decision->judging == FPE_JUDGING_EACH_HIT &&
      (site->instructions_followed || !hot_guard_holds(&decision->guard)))
    return NULL;
  if (decision->largest_count != UINT64_MAX &&
      __atomic_load_n(&site->header->count, __ATOMIC_RELAXED) + COUNT_MARGIN >=
          decision->largest_count)
    return NULL;
  return site;
}

// A subnormal result that is exact traps too, but masked it leaves no sign.
static bool hit_is_counted(const struct hot *hot, struct hot_run *run) {
  const bool is_programs = run->raised & (thread.own | ~process.watched);
  if ((run->trapping & TRAP_UNDERFLOW) || resume_state.retry_pc ||
      (is_programs && signals_handler(SIGFPE) != hot->fatal_handler))
    return false;
  uint64_t **counter = run->counters;
  const struct made *made = NULL;
  for (unsigned left = run->raised; left; left &= left - 1) {
    struct site *site = site_find(run, left & -left);
    if (!site)
      return false;
    *counter++ = site->passed ? &site->passed->count : &site->header->count;
    made = site->made.id ? &site->made : made;
  }
  *counter = NULL;
  return !made || made_take_known(made, run->sp, &run->tag);
}

enum hot_way hot_decide(struct hot_run *run) {
  struct hot *hot = (struct hot *)run->stub;
  if (!hit_is_counted(hot, run)) {
    patch_still_pays(hot, false);
    return HOT_TRAP;
  }
  // A thread that we did not start may have the breakpoint's signal blocked.
  return patch_still_pays(hot, run->raised) || is_frozen || !thread.stack || thread.busy
             ? HOT_GO_ON
             : HOT_RETIRE;
}

// In the handler.

bool hot_is_due(const struct hit *hit) {
  const struct fpe_decision *decision = &hit->site->decision;
  return ++hit->site->signals % HITS_BEFORE_PATCHING == 0 && hit->stub &&
         decision->outcome.result.file &&
         (decision->judging != FPE_JUDGING_EACH_HIT || decision->guard.proven_lanes);
}

static struct hot *hot_latest_at(uint64_t pc) {
  for (size_t i = hot_count; i-- > 0;)
    if (hots[i].stub.instruction.address == pc)
      return &hots[i];
  return NULL;
}

struct request {
  uint64_t pc;
  const struct fpe_decision *decision;
  sighandler_t fatal_handler;
};

// Generated code may be moved or rewritten by its owner. Poisoning has each function's first byte.
static bool place_is_patchable(uint64_t pc) {
  return module_path_at(pc, NULL) && !(process.options.poison && stack_function_at(pc) == pc);
}

static void hot_install(const struct request *request) {
  const struct fpe_decision *decision = request->decision;
  struct hot *earlier = hot_latest_at(request->pc);
  if (patch_is_at(request->pc)) {
    if (earlier)
      earlier->fatal_handler = request->fatal_handler;
    return;
  }
  if ((earlier && ++earlier->times_due < earlier->patience) || hot_count == MAX_PATCHES)
    return;
  struct hot *hot = &hots[hot_count++];
  hot->stub.instruction =
      (struct located_instruction){request->pc, decision->length, decision->displacement_offset, 0};
  hot->stub.outcome = decision->outcome;
  if (process.options.origins)
    hot->stub.maker = decision->maker;
  for (size_t i = 0; i < FPE_GUARD_INPUTS; i++)
    hot->stub.inputs[i] = decision->guard.inputs[i];
  hot->fatal_handler = request->fatal_handler;
  hot->balance = MAX_BALANCE;
  hot->patience = earlier ? 2 * earlier->patience : 1;
  if (place_is_patchable(request->pc) && hot_stub_install(&hot->stub) &&
      !patch_is_jump(request->pc))
    patch_remove(request->pc);
}

static void request_serve(void *request) {
  sigset_t mask;
  executable_lock(&mask);
  hot_install(request);
  executable_unlock(&mask);
}

void hot_patch(const struct fault *fault, const struct hit *hit, sighandler_t fatal_handler) {
  if (!(traps_simd(traps_enabled_in(fault->context)) & TRAP_UNDERFLOW))
    thread_call(request_serve, &(struct request){fault->pc, &hit->site->decision, fatal_handler});
}

void hot_freeze(void) {
  is_frozen = true;
}
