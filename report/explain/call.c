#include "report/explain/call.h"

#include "common/libraries.h"
#include "common/number.h"
#include "common/path.h"
#include "common/text.h"
#include "report/explain/cell.h"
#include "traps/scan/retrace.h"

#include <fenv.h>
#include <string.h>

static int flag_of(finding_kind kind) {
  return kind == KIND_INVALID          ? FE_INVALID
         : kind == KIND_DIVIDE_BY_ZERO ? FE_DIVBYZERO
         : kind == KIND_OVERFLOW       ? FE_OVERFLOW
         : kind == KIND_UNDERFLOW      ? FE_UNDERFLOW
                                       : 0;
}

/* Arguments that do not raise the exception were not the call's. Some functions have just one pole.
 */
static void check_arguments(retraced_call *call, finding_kind kind) {
  const routine *called = &call->called;
  const int last = called->argument_count - 1;
  __float128 result;
  const int raised = call->is_known[0] && call->is_known[last]
                         ? routine_compute(called, call->parts[0], call->parts[last], &result)
                         : -1;
  if (raised >= 0 && flag_of(kind) && !(raised & flag_of(kind)))
    memset(call->is_known, 0, sizeof call->is_known);
  static const char *const poles_at_zero[] = {"log", "log2", "log10", "logb", "y0", "y1", "/"};
  for (size_t i = 0; i < sizeof poles_at_zero / sizeof *poles_at_zero; i++)
    if (kind == KIND_DIVIDE_BY_ZERO && !called->is_complex && !call->is_known[last] &&
        !strcmp(called->stem, poles_at_zero[i])) {
      call->parts[last] = 0;
      call->is_known[last] = true;
    }
}

static struct fpe_number part_as_number(const retraced_call *call, int part) {
  const precision of =
      call->called.precision < PRECISION_X87 ? call->called.precision : PRECISION_X87;
  uint8_t bytes[sizeof(long double)];
  precision_store(of, call->parts[part], bytes);
  return fpe_number_load(
      of == PRECISION_X87 ? FPE_EXTENDED : fpe_format_of_size(precision_size(of)), bytes);
}

static const char *word_part(const retraced_call *call, int part, arena *memory) {
  const struct fpe_number number = part_as_number(call, part);
  char text[FPE_NUMBER_TEXT_SIZE];
  fpe_number_print(&number, true, text);
  return call->is_known[part] ? arena_strdup(memory, text) : "?";
}

static const char *word_argument(const retraced_call *call, int index, arena *memory) {
  return call->called.is_complex
             ? arena_printf(memory, "(%s, %s)", word_part(call, 2 * index, memory),
                            word_part(call, 2 * index + 1, memory))
             : word_part(call, index, memory);
}

static finding_lane describe(const retraced_call *call, arena *memory) {
  const routine *called = &call->called;
  finding_lane lane = {.cause = called->phrase ? "" : called->stem};
  for (int i = 0; i < called->argument_count; i++)
    *LIST_ADD(memory, lane.operands) = word_argument(call, i, memory);
  for (const char *at = called->phrase ?: called->argument_count > 1 ? "(A, B)" : "(A)"; *at; at++)
    lane.cause = *at == 'A' || *at == 'B' ? arena_printf(memory, "%s%s", lane.cause,
                                                         word_argument(call, *at - 'A', memory))
                                          : arena_printf(memory, "%s%c", lane.cause, *at);
  return lane;
}

/* The number of the record's frame that `place` came from. */
static size_t find_raw_frame(const struct fpe_record *record, const frame *place) {
  size_t number = 0;
  for (; number < record->frame_count; number++) {
    const struct fpe_raw_module *raw = fpe_record_find_module(record, record->frames[number].pc);
    if (raw && record->frames[number].pc - raw->bias == place->offset &&
        !strcmp(raw->path, place->module ?: ""))
      break;
  }
  return number;
}

static void show_call(finding *found, const char *name, finding_lane lane, arena *memory) {
  found->instruction = arena_printf(memory, "call %s", name);
  found->shows_call = true;
  found->lane_count = 1;
  found->lanes.count = 0;
  *LIST_ADD(memory, found->lanes) = lane;
}

static void explain_routine(const struct fpe_record *record, const machine *process, finding *found,
                            arena *memory) {
  if (!flag_of(found->kind) || !found->frames.count || !found->frames.items->runtime)
    return;
  /* Routines call one another, so the outermost counts. */
  const frame *user = found->frames.items;
  while (user->runtime && user + 1 < found->frames.items + found->frames.count)
    user++;
  retraced_call call;
  const size_t user_frame = find_raw_frame(record, user);
  size_t number = user_frame;
  if (number == record->frame_count)
    return;
  while (number > 0 && !retrace_call(record, number, process, &call))
    number--;
  if (number == 0)
    return;
  const routine *called = &call.called;
  if (called->lane_count) /* the first lane need not be the one at fault */
    memset(call.is_known, 0, sizeof call.is_known);
  else
    check_arguments(&call, found->kind);
  found->operation = (user_operation){
      .name = arena_strdup(memory, called->stem),
      .is_operator = called->phrase,
      .is_complex = called->is_complex,
      .is_wide = called->precision > PRECISION_DOUBLE,
      .is_float = called->precision == PRECISION_FLOAT,
      .is_vector =
          path_is_libmvec(fpe_record_find_module(record, record->frames[number].pc - 1)->path),
      .checked_lanes = found->kind == KIND_UNDERFLOW ? 0 : (uint16_t)called->lane_count,
      .caller_frame = (uint16_t)number,
      .user_frame = (uint16_t)user_frame,
      .result_size =
          routine_returns_vector(called) ? (uint16_t)precision_size(called->precision) : 0};
  for (int i = 0; i < MOST_PARTS; i++) {
    found->operation.has_nan |= call.is_known[i] && call.parts[i] != call.parts[i];
    found->operation.has_infinity |=
        call.is_known[i] && __builtin_isinf((long double)call.parts[i]);
  }
  if (user == finding_blame(found) && !user[-1].file)
    found->called = arena_strdup(memory, called->name);
  if (!memchr(call.is_known, true, sizeof call.is_known))
    return;
  show_call(found, called->name, describe(&call, memory), memory);
  for (int i = 0; i < called->argument_count; i++) {
    const struct fpe_number value = part_as_number(&call, i);
    if (call.is_known[i] && !called->is_complex && !found->operation.is_wide)
      cell_name_argument(number, i, &value, found, memory);
  }
}

bool call_line_is_complex(const finding *found) {
  LIST_EACH(each, finding_blame(found)->variables)
    if (each->is_complex && finding_reads(found, each->name))
      return true;
  return false;
}

static bool is_zero_over_zero(const finding *found) {
  bool has_only_zeros = found->kind == KIND_INVALID && found->lanes.count > 0;
  LIST_EACH(lane, found->lanes) {
    has_only_zeros &= lane->operands.count == 2;
    LIST_EACH(operand, lane->operands)
      has_only_zeros &= !strcmp(*operand + (**operand == '-'), "0");
  }
  return has_only_zeros;
}

/* The argument is often gone, as after a tail call, but libm's sqrt has one reason for its 0 / 0.
 */
static void explain_lost_root(finding *found, arena *memory) {
  static const char *const roots[] = {"sqrt", "sqrt[fl]", NULL};
  if (found->shows_call || !text_matches_any(found->called, roots) || !is_zero_over_zero(found))
    return;
  finding_lane lane = {.cause = "square root of a negative number"};
  *LIST_ADD(memory, lane.operands) = "?";
  show_call(found, found->called, lane, memory);
}

void call_explain(const struct fpe_record *record, const machine *process, finding *found,
                  arena *memory) {
  explain_routine(record, process, found, memory);
  explain_lost_root(found, memory);
  /* Fortran compilers divide complex numbers in line, and begin with the ratio of the divisor's
   * parts. */
  if (is_zero_over_zero(found) && call_line_is_complex(found))
    finding_note(found, memory, NOTE_OTHER,
                 "The line has complex numbers, and a division by (0, 0) begins with this 0 / 0.");
}
