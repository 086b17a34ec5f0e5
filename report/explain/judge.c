#include "report/explain/judge.h"

#include "symbolize/symbolize.h"

#include <inttypes.h>
#include <string.h>

static bool replay_over_channel(void *channel, const struct fpe_replay_plan *plan,
                                struct fpe_replay_answer *answer) {
  return fpe_channel_replay(*(int *)channel, plan, sizeof *plan, answer, sizeof *answer) ==
         sizeof *answer;
}

static void teach_over_channel(void *channel, const void *lessons, size_t size) {
  fpe_channel_teach(*(int *)channel, lessons, size);
}

/* The unwinder may have guessed, so we check that the return address is really there. */
static uint64_t find_frame_end(const struct fpe_record *record, int channel) {
  uint64_t return_address;
  if (record->frame_count < 2 ||
      fpe_channel_read(channel, record->frames[0].cfa - 8, &return_address, 8) != 8)
    return 0;
  return return_address == record->frames[1].pc ? record->frames[0].cfa : 0;
}

static const frame *find_function(const finding *found) {
  const frame *function = found->frames.items;
  while (function->inlined)
    function++;
  return function;
}

static uint64_t find_routine_end(const struct fpe_record *record, const finding *found) {
  size_t depth = 0;
  for (const frame *place = found->frames.items;
       place < found->frames.items + found->frames.count && place->runtime; place++)
    depth += !place->inlined && !place->tail_call;
  return depth > 0 && depth <= record->frame_count ? record->frames[depth - 1].cfa : 0;
}

/* What the executable, and the user's libraries on the stack, call. */
typedef struct imports {
  bool tests_flags;
  bool is_profiled; /* by -pg, whose calls into the C library preserve the scratch registers */
} imports;

static void add_imports(const char *path, imports *found) {
  const char *why_not;
  module *code = module_open(path, &why_not);
  if (!code)
    return;
  found->tests_flags |= module_imports(code, "fetestexcept") ||
                        module_imports(code, "fegetexceptflag") ||
                        module_imports(code, "__ieee_exceptions_MOD_ieee_get_flag");
  found->is_profiled |= module_imports(code, "mcount") || module_imports(code, "__fentry__");
  module_close(code);
}

static imports find_imports(const struct fpe_record *record, const finding *found) {
  imports all = {0};
  const char *last = record->executable;
  add_imports(last, &all);
  LIST_EACH(place, found->frames)
    if (place->module && !place->runtime && strcmp(place->module, last) != 0)
      add_imports(last = place->module, &all);
  return all;
}

/* A larger result has no certain place, and a late trap may come only when the caller runs. */
static struct fpe_returned find_returned(const frame *function, const struct fpe_machine *stopped) {
  const bool is_certain = function->result_size <= 8 && !fpe_machine_is_past_fault(stopped);
  return (struct fpe_returned){is_certain ? function->result_size : 0, function->result_is_float};
}

void judge_result(const struct fpe_record *record, const consultation *live,
                  struct fpe_fault_site site, finding *found, arena *memory) {
  if (!live) {
    found->verdict = VERDICT_UNKNOWN;
    found->verdict_reason =
        "Whether the result is used is unknown: the process could not be examined.";
    return;
  }
  const frame *function = find_function(found);
  const imports calls = find_imports(record, found);
  site.runtimes = calls.is_profiled ? NULL : record;
  site.routine_end = find_routine_end(record, found);
  const struct fpe_verdict_request request = {
      .site = site,
      .greeting = live->greeting,
      .hit = record->header->count,
      .frame_end = find_frame_end(record, live->channel),
      .returned = find_returned(function, site.machine),
      .module = fpe_record_find_module(record, record->fault->pc),
      .flag_readers = live->greeting->own_traps & site.lanes->raised ? FPE_READ_BY_NOBODY
                      : calls.tests_flags                            ? FPE_READ_BY_CALL
                                                                     : FPE_READ_INLINE,
      .is_in_runtime = function->runtime,
      .may_run_on = live->greeting->keep_going || *record->suppressions,
      .replay = replay_over_channel,
      .teach = teach_over_channel};
  struct fpe_verdict verdict;
  fpe_verdict_reach(&request, &verdict);
  live->decision->answer = verdict.answer;
  live->decision->judging = verdict.judging;
  live->decision->returned = request.returned;
  found->verdict = verdict.answer == FPE_USED        ? VERDICT_USED
                   : verdict.answer == FPE_DISCARDED ? VERDICT_DISCARDED
                                                     : VERDICT_UNKNOWN;
  found->verdict_reason = arena_strdup(memory, verdict.reason);
}

void judge_unjudged_hits(const struct fpe_record *record, finding *found, arena *memory) {
  if (found->verdict != VERDICT_DISCARDED || !(record->header->flags & FPE_RECORD_UNJUDGED))
    return;
  found->verdict = VERDICT_UNKNOWN;
  found->verdict_reason =
      arena_printf(memory,
                   "Whether the result is used is unknown: the first of %" PRId64
                   " hits was judged, and discarded, but a later one could not be examined.",
                   found->count);
  found->suppressed = false;
  found->suppressed_by = NULL;
  found->largest_count = 0;
}
