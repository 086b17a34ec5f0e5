#include "report/instruction.h"

#include "traps/lanes.h"

#include <signal.h>

static size_t read_from_channel(void *channel, uint64_t address, void *buffer, size_t size) {
  int fd = *(int *)channel;
  return fd < 0 ? 0 : fpe_channel_read(fd, address, buffer, size);
}

static bool decode(const struct fpe_record *record, struct fpe_instruction *instruction) {
  const struct fpe_raw_fault *fault = record->fault;
  return fault->event != FPE_EVENT_FORTRAN_RUNTIME &&
         fault->instruction_size <= sizeof fault->instruction &&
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
}

static void add_lane(const struct fpe_lane *lane, finding *found, arena *memory) {
  finding_lane *added = LIST_ADD(memory, found->lanes);
  added->index = lane->index;
  added->cause = arena_strdup(memory, lane->cause);
  for (int i = 0; i < lane->operand_count; i++) {
    char text[FPE_NUMBER_TEXT_SIZE];
    fpe_number_print(&lane->operands[i], true, text);
    *LIST_ADD(memory, added->operands) = arena_strdup(memory, text);
  }
}

static const char *describe_flushing(const struct fpe_record *record, arena *memory) {
  const char *effect = "Flush-to-zero is on, which turns subnormal numbers into 0";
  return *record->flush_setter
             ? arena_printf(memory, "%s. It was switched on by %s.", effect, record->flush_setter)
             : arena_printf(memory, "%s. Linking with -ffast-math or -Ofast switches it on.",
                            effect);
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
  struct fpe_machine machine;
  struct fpe_lanes lanes;
  fpe_machine_load(&machine, record, read_from_channel, &channel);
  fpe_lanes_explain(&machine, is_known ? &instruction : NULL, &lanes);
  found->kind = fpe_raised_name(lanes.raised);
  found->lane_count = lanes.operation.lane_count;
  for (int i = 0; i < lanes.count; i++)
    add_lane(&lanes.faulting[i], found, memory);
  if (!lanes.count && lanes.operation.shape == FPE_SHAPE_DOT_PRODUCT)
    found->cause = "the sum of the products";
  if (lanes.flush_matters)
    *LIST_ADD(memory, found->notes) = describe_flushing(record, memory);
}

void instruction_judge(const struct fpe_record *record, int channel, finding *found,
                       arena *memory) {
  (void)record, (void)channel, (void)found, (void)memory;
}
