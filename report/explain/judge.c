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
static uint64_t find_frame_end(const struct fpe_record *record, size_t number, int channel) {
  const struct fpe_raw_frame *raw = &record->frames[number];
  uint64_t return_address;
  if (record->frame_count < number + 2 ||
      fpe_channel_read(channel, raw->cfa - 8, &return_address, 8) != 8)
    return 0;
  return return_address == raw[1].pc ? raw->cfa : 0;
}

static struct fpe_inner_calls find_inner_calls(const struct fpe_record *record, int channel,
                                               const user_operation *operation, uint64_t stack) {
  const size_t count = operation->user_frame;
  struct fpe_inner_calls inner = {.count = (uint8_t)count,
                                  .result_depth = (uint8_t)(count - operation->caller_frame),
                                  .result_size = (uint8_t)operation->result_size,
                                  .checked_lanes = (uint8_t)operation->checked_lanes};
  if (!operation->result_size || count > FPE_MAX_INNER_CALLS)
    return (struct fpe_inner_calls){0};
  for (size_t i = 0; i <= count; i++) {
    const uint64_t distance = find_frame_end(record, i, channel) - stack;
    if (distance > UINT32_MAX)
      return (struct fpe_inner_calls){0};
    if (i < count)
      inner.return_slots[count - 1 - i] = (uint32_t)distance - 8;
    inner.frame_end = (uint32_t)distance;
  }
  return inner;
}

static const frame *find_function(const finding *found, bool skips_runtimes) {
  const frame *function = found->frames.items;
  while (skips_runtimes && function->runtime &&
         function + 1 < found->frames.items + found->frames.count)
    function++;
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
  return (struct fpe_returned){.size = is_certain ? function->result_size : 0,
                               .is_float = function->result_is_float};
}

void judge_result(const struct fpe_record *record, const consultation *live,
                  struct fpe_fault_site site, finding *found, arena *memory) {
  if (!live) {
    found->verdict = VERDICT_UNKNOWN;
    found->verdict_reason =
        "Whether the result is used is unknown: the process could not be examined.";
    return;
  }
  const struct fpe_inner_calls inner =
      site.lanes->unit == FPE_UNIT_VECTOR
          ? find_inner_calls(record, live->channel, &found->operation,
                             site.machine->registers.general[FPE_RSP])
          : (struct fpe_inner_calls){0};
  const frame *function = find_function(found, inner.count);
  struct fpe_returned returned = find_returned(function, site.machine);
  returned.inner = inner;
  const imports calls = find_imports(record, found);
  site.runtimes = calls.is_profiled ? NULL : record;
  site.routine_end = find_routine_end(record, found);
  const struct fpe_verdict_request request = {
      .site = site,
      .greeting = live->greeting,
      .hit = record->header->count,
      .frame_end = find_frame_end(record, inner.count, live->channel),
      .returned = returned,
      .returns_nothing = function->returns_nothing,
      .module = fpe_record_find_module(record, record->fault->pc),
      .flag_readers = live->greeting->own_traps & site.lanes->raised ? FPE_READ_BY_NOBODY
                      : calls.tests_flags                            ? FPE_READ_BY_CALL
                                                                     : FPE_READ_INLINE,
      /* A scalar call also sets errno, which the program may read. An intrinsic is no call. */
      .is_in_runtime = found->frames.items->runtime && find_function(found, false)->runtime &&
                       !(inner.count && found->operation.is_vector),
      .may_run_on = live->greeting->keep_going || *record->suppressions,
      .replay = replay_over_channel,
      .teach = teach_over_channel};
  struct fpe_verdict verdict;
  fpe_verdict_reach(&request, &verdict);
  live->decision->answer = verdict.answer;
  live->decision->judging = verdict.judging;
  live->decision->guard = verdict.guard;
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
