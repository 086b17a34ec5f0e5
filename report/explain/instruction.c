#include "report/explain/instruction.h"

#include "report/explain/advice.h"
#include "report/explain/cell.h"
#include "report/explain/origins/trace.h"
#include "report/explain/unset/unset.h"
#include "symbolize/names.h"
#include "traps/x86_64/guard.h"
#include "traps/x86_64/maker.h"

#include <signal.h>
#include <string.h>

static size_t read_from_channel(void *channel, uint64_t address, void *buffer, size_t size) {
  int fd = *(int *)channel;
  return fd < 0 ? 0 : fpe_channel_read(fd, address, buffer, size);
}

static bool decode(const struct fpe_record *record, struct fpe_instruction *instruction) {
  const struct fpe_raw_fault *fault = record->fault;
  return fault->signal && fault->instruction_size <= sizeof fault->instruction &&
         fpe_instruction_decode(instruction, fault->pc, fault->instruction,
                                fault->instruction_size);
}

static bool is_arithmetic_fault(const struct fpe_record *record) {
  return record->fault->event == FPE_EVENT_SIGNAL && record->fault->signal == SIGFPE &&
         record->fault->code > 0;
}

void instruction_measure(const struct fpe_record *record, struct fpe_decision *decision) {
  struct fpe_instruction instruction;
  const bool is_known = decode(record, &instruction);
  decision->length = is_known ? instruction.info.length : 0;
  decision->displacement_offset = is_known ? fpe_instruction_displacement_offset(&instruction) : 0;
  decision->outcome = is_known ? fpe_outcome_of(&instruction) : (struct fpe_outcome){0};
  decision->maker = is_known ? fpe_maker_of(&instruction) : (struct fpe_maker){0};
}

static void add_lane(const struct fpe_lane *lane, finding *found, arena *memory) {
  finding_lane *added = LIST_ADD(memory, found->lanes);
  added->index = lane->index;
  added->cause = arena_strdup(memory, lane->cause);
  for (int i = 0; i < lane->operand_count; i++) {
    char text[FPE_NUMBER_TEXT_SIZE];
    fpe_number_print(&lane->operands[i], true, text);
    *LIST_ADD(memory, added->operands) = arena_strdup(memory, text);
    if (lane->raised == FPE_RAISED_INVALID)
      trace_offer(found, fpe_number_special(&lane->operands[i]));
  }
}

/* One such note makes the point, however many lanes hold leftovers. */
static const char *find_unset_operand(const struct fpe_record *record,
                                      const struct fpe_lanes *lanes, arena *memory) {
  const char *sentence = NULL;
  for (const struct fpe_lane *lane = lanes->faulting; lane < lanes->faulting + lanes->count; lane++)
    for (int i = 0; i < lane->operand_count && !sentence; i++) {
      const struct fpe_number *operand = &lane->operands[i];
      if (operand->format != FPE_FLOAT && operand->format != FPE_DOUBLE)
        continue;
      char text[FPE_NUMBER_TEXT_SIZE];
      fpe_number_print(operand, false, text);
      const scalar value = {.label = operand->is_signalling ? "The signalling NaN" : text,
                            .bits = operand->bits,
                            .size = fpe_format_size(operand->format),
                            .is_float = true};
      sentence = unset_explain(record, &value, memory);
    }
  return sentence;
}

static const char *describe_flushing(const struct fpe_record *record, arena *memory) {
  const char *effect = "Flush-to-zero is on, which turns subnormal numbers into 0";
  return *record->flush_setter
             ? arena_printf(memory, "%s. It was switched on by %s.", effect, record->flush_setter)
             : arena_printf(memory, "%s. Linking with -ffast-math or -Ofast switches it on.",
                            effect);
}

static finding_kind kind_of(enum fpe_raised raised) {
  static const finding_kind by_bit[] = {KIND_INVALID,       KIND_DENORMAL,  KIND_DIVIDE_BY_ZERO,
                                        KIND_OVERFLOW,      KIND_UNDERFLOW, KIND_INEXACT,
                                        KIND_INTEGER_DIVIDE};
  return by_bit[__builtin_ctz(raised)];
}

void instruction_explain(const struct fpe_record *record, int channel, finding *found,
                         arena *memory) {
  struct fpe_instruction instruction;
  const bool is_known = decode(record, &instruction);
  if (is_known) {
    char text[128];
    fpe_instruction_format(&instruction, text, sizeof text);
    found->instruction = arena_strdup(memory, text);
  }
  if (!is_arithmetic_fault(record))
    return;
  struct fpe_machine stopped;
  struct fpe_lanes lanes;
  fpe_machine_load(&stopped, record, read_from_channel, &channel);
  fpe_lanes_explain(&stopped, is_known ? &instruction : NULL, &lanes);
  found->kind = kind_of(lanes.raised);
  found->makes_no_nan =
      lanes.operation.is_conversion || lanes.operation.family == FPE_FAMILY_COMPARISON;
  found->lane_count = lanes.operation.lane_count;
  for (int i = 0; i < lanes.count; i++)
    add_lane(&lanes.faulting[i], found, memory);
  if (!lanes.count && lanes.operation.shape == FPE_SHAPE_DOT_PRODUCT)
    found->cause = "the sum of the products";
  finding_note(found, memory, NOTE_UNSET, find_unset_operand(record, &lanes, memory));
}

void instruction_judge(const struct fpe_record *record, const consultation *live, finding *found,
                       arena *memory) {
  int channel = live ? live->channel : -1;
  if (!is_arithmetic_fault(record))
    return;
  struct fpe_instruction instruction;
  struct fpe_machine stopped;
  struct fpe_lanes lanes;
  const bool is_known = decode(record, &instruction);
  fpe_machine_load(&stopped, record, read_from_channel, &channel);
  fpe_lanes_explain(&stopped, is_known ? &instruction : NULL, &lanes);
  cell_name_operands(&stopped, &lanes, found, memory);
  if (lanes.unit != FPE_UNIT_INTEGER)
    judge_result(record, is_known ? live : NULL,
                 (struct fpe_fault_site){.machine = &stopped, &instruction, &lanes}, found, memory);
  /* The zeros in lanes that nobody wants are padding, whatever the mode. */
  if (lanes.was_flushed || (lanes.may_be_flushed && found->verdict != VERDICT_DISCARDED))
    finding_note(found, memory,
                 strstr(record->flush_setter, ".so") ? NOTE_FLUSH_BY_LIBRARY : NOTE_OTHER,
                 describe_flushing(record, memory));
  if (is_known) /* a flag alone does not say which call or operation to mend */
    found->fix = advice_for_fault(found, &lanes, record->flush_setter, memory);
}
