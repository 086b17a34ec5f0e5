#include "traps/x86_64/lanes.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ucontext.h>

enum {
  MXCSR_DENORMALS_ARE_ZERO = 1 << 6,
  MXCSR_FLUSH_TO_ZERO = 1 << 15,
  X87_STACK_FAULT = 1 << 6,
  X87_C1 = 1 << 9,
  TRAP_X87 = 16,
  TRAP_VECTOR = 19,
};

static enum fpe_raised gravest(unsigned flags) {
  static const enum fpe_raised gravest_first[] = {FPE_RAISED_INTEGER_DIVIDE, FPE_RAISED_INVALID,
                                                  FPE_RAISED_DIVIDE_BY_ZERO, FPE_RAISED_DENORMAL,
                                                  FPE_RAISED_OVERFLOW,       FPE_RAISED_UNDERFLOW,
                                                  FPE_RAISED_INEXACT};
  for (size_t i = 0; i < sizeof gravest_first / sizeof *gravest_first; i++)
    if (flags & gravest_first[i])
      return gravest_first[i];
  return FPE_RAISED_INVALID; // only a damaged record has no flag set
}

// The exceptions that the registers leave unmasked in a unit.
static unsigned find_trapped(const struct fpe_registers *registers, enum fpe_unit unit) {
  unsigned masks = unit == FPE_UNIT_X87
                       ? fpe_registers_word(registers, FPE_XSAVE_X87_CONTROL)
                       : fpe_registers_word(registers, FPE_XSAVE_MXCSR) >> FPE_MXCSR_MASK_SHIFT;
  return ~masks & FPE_MXCSR_FLAGS;
}

static const uint8_t *operand_bytes(const struct fpe_machine *machine,
                                    const ZydisDecodedOperand *operand, size_t index) {
  static const uint8_t absent[16];
  ptrdiff_t offset = fpe_machine_locate_operand(machine, operand, index);
  return offset < 0 ? absent : (const uint8_t *)&machine->registers + offset;
}

// Causes.

// Writes `phrase` with the operands in place of A, B and C.
static void print_phrase(FILE *out, const char *phrase, const struct fpe_lane *lane, bool flush) {
  for (; *phrase; phrase++) {
    if (*phrase < 'A' || *phrase > 'C') {
      fputc(*phrase, out);
      continue;
    }
    const struct fpe_number *operand = &lane->operands[*phrase - 'A'];
    char text[FPE_NUMBER_TEXT_SIZE];
    fpe_number_print(operand, false, text);
    fputs(flush && operand->is_subnormal ? "0" : text, out);
  }
}

static bool has_subnormal(const struct fpe_lane *lane) {
  for (int i = 0; i < lane->operand_count; i++)
    if (lane->operands[i].is_subnormal)
      return true;
  return false;
}

static void describe(const struct fpe_operation *operation, bool denormals_are_zero,
                     struct fpe_lane *lane) {
  FILE *out = fmemopen(lane->cause, sizeof lane->cause, "w");
  if (!out)
    return;
  const char *phrase = operation->phrases[lane->index % 2];
  const char *result = fpe_operation_result_name(operation);
  const bool is_too_large =
      lane->raised == FPE_RAISED_OVERFLOW ||
      (lane->raised == FPE_RAISED_INVALID && operation->result_format == FPE_INTEGER);
  const bool is_too_small = lane->raised == FPE_RAISED_UNDERFLOW;
  print_phrase(out, operation->is_conversion && (is_too_large || is_too_small) ? "A" : phrase, lane,
               false);
  if (is_too_small)
    fprintf(out, " is too small for %s", result);
  else if (operation->is_conversion)
    fprintf(out, is_too_large ? " does not fit %s" : " to %s", result);
  if (lane->raised == FPE_RAISED_DENORMAL) {
    fputs(" has a subnormal operand", out);
  } else if (denormals_are_zero && has_subnormal(lane)) {
    fputs(", read as ", out);
    print_phrase(out, phrase, lane, true);
  }
  fclose(out);
}

// SSE, AVX and AVX-512.

// Where one operand of a lane lies: in which source, and at which element.
struct element {
  const ZydisDecodedOperand *source;
  int index;
};

static struct element find_element(const struct fpe_operation *operation, int lane, int operand) {
  const size_t size = fpe_format_size(operation->format);
  if (operation->shape == FPE_SHAPE_HORIZONTAL) {
    // Each 128 bits of the result take the pairs of the first source, then those of the second.
    const int per_block = (int)(16 / size), pairs = per_block / 2, place = lane % per_block;
    return (struct element){&operation->sources[place / pairs],
                            lane - place + 2 * (place % pairs) + operand};
  }
  const ZydisDecodedOperand *source = &operation->sources[operand];
  const bool is_broadcast = source->type == ZYDIS_OPERAND_TYPE_MEMORY && source->size == 8 * size;
  return (struct element){source, is_broadcast ? 0 : lane};
}

bool fpe_lanes_locate(const struct fpe_lanes *lanes, int lane, int operand, struct fpe_spot *spot) {
  *spot = fpe_spot_of(&lanes->operation.sources[operand]);
  if (lanes->unit == FPE_UNIT_INTEGER)
    spot->is_float = false;
  if (lanes->unit != FPE_UNIT_VECTOR)
    return lanes->unit == FPE_UNIT_X87 || operand == 1;
  const struct element element = find_element(&lanes->operation, lane, operand);
  const size_t size = fpe_format_size(lanes->operation.format);
  *spot = (struct fpe_spot){fpe_spot_of(element.source).reg, element.index * size, size, true};
  return true;
}

static void put_element(const struct fpe_machine *machine, struct fpe_registers *registers,
                        struct element element, const void *bits, size_t size) {
  ptrdiff_t offset = fpe_machine_locate_operand(machine, element.source, element.index * size);
  if (offset >= 0)
    memcpy(fpe_registers_at(registers, offset), bits, size);
}

// Leaves `lane` as the only one that can raise anything new. Its operands go into every lane,
// which also suits a broadcast; where lanes differ in what they do, the others get a quiet NaN.
static void isolate(const struct fpe_machine *machine, const struct fpe_operation *operation,
                    const struct fpe_lane *lane, struct fpe_registers *registers) {
  const size_t size = fpe_format_size(operation->format);
  const uint64_t quiet_nan = UINT64_MAX;
  const bool lanes_differ =
      operation->shape == FPE_SHAPE_ALTERNATING || operation->shape == FPE_SHAPE_DOT_PRODUCT;
  for (int step = 1; step <= operation->lane_count; step++) {
    int other = (lane->index + step) % operation->lane_count; // ends with the lane itself
    for (int i = 0; i < lane->operand_count; i++)
      put_element(machine, registers, find_element(operation, other, i),
                  lanes_differ && other != lane->index ? &quiet_nan : &lane->operands[i].bits,
                  size);
  }
}

static unsigned find_raised(fpe_code *code, struct fpe_registers *registers, unsigned trapped) {
  unsigned modes = fpe_registers_word(registers, FPE_XSAVE_MXCSR) &
                   ~(FPE_MXCSR_FLAGS | FPE_MXCSR_FLAGS << FPE_MXCSR_MASK_SHIFT);
  fpe_registers_set_word(registers, FPE_XSAVE_MXCSR,
                         modes | (~trapped & FPE_MXCSR_FLAGS) << FPE_MXCSR_MASK_SHIFT);
  if (fpe_execute(code, registers) != SIGFPE)
    return 0;
  return fpe_registers_word(registers, FPE_XSAVE_MXCSR) & trapped;
}

// Fills in all but the causes.
static void find_lanes(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                       fpe_code *code, unsigned trapped, struct fpe_lanes *lanes) {
  const struct fpe_operation *operation = &lanes->operation;
  struct fpe_registers registers = machine->registers;
  unsigned raised = find_raised(code, &registers, trapped);
  lanes->unit = FPE_UNIT_VECTOR;
  lanes->raised = raised ? gravest(raised) : 0;
  lanes->count = 0;
  if (!fpe_operation_find(instruction, &lanes->operation) || !raised)
    return;
  const ZydisRegister mask = instruction->info.avx.mask.reg;
  const uint64_t active = mask > ZYDIS_REGISTER_K0 ? fpe_machine_value(machine, mask) : UINT64_MAX;
  const size_t size = fpe_format_size(operation->format);
  for (int index = 0; index < operation->lane_count; index++) {
    if (!(active >> index & 1))
      continue;
    struct fpe_lane *lane = &lanes->faulting[lanes->count];
    *lane = (struct fpe_lane){.index = index, .operand_count = operation->source_count};
    for (int i = 0; i < lane->operand_count; i++) {
      struct element element = find_element(operation, index, i);
      lane->operands[i] = fpe_number_load(
          operation->format, operand_bytes(machine, element.source, element.index * size));
    }
    registers = machine->registers;
    isolate(machine, operation, lane, &registers);
    raised = find_raised(code, &registers, trapped);
    lane->raised = gravest(raised);
    lanes->count += raised != 0;
  }
}

static void explain_vector(struct fpe_machine *machine, const struct fpe_instruction *instruction,
                           struct fpe_lanes *lanes) {
  if (!fpe_execute_open(machine))
    return;
  fpe_code *code = fpe_execute_prepare(instruction, NULL);
  if (code)
    find_lanes(machine, instruction, code, find_trapped(&machine->registers, FPE_UNIT_VECTOR),
               lanes);
  fpe_execute_close();
  const unsigned mxcsr = fpe_registers_word(&machine->registers, FPE_XSAVE_MXCSR);
  for (int i = 0; i < lanes->count; i++) {
    struct fpe_lane *lane = &lanes->faulting[i];
    describe(&lanes->operation, mxcsr & MXCSR_DENORMALS_ARE_ZERO, lane);
    lanes->was_flushed |= (mxcsr & MXCSR_DENORMALS_ARE_ZERO) && has_subnormal(lane);
    lanes->may_be_flushed |= lanes->was_flushed;
    for (int j = 0; j < lane->operand_count; j++)
      lanes->may_be_flushed |= (mxcsr & MXCSR_FLUSH_TO_ZERO) && lane->operands[j].value == 0;
  }
}

// x87 and integer division.

static long double load_integer(const uint8_t *bytes, size_t size, bool is_unsigned) {
  uint64_t bits = 0;
  memcpy(&bits, bytes, size);
  const bool is_negative = !is_unsigned && bytes[size - 1] >> 7;
  return (long double)bits - (is_negative ? ldexpl(1, (int)(8 * size)) : 0);
}

// An x87 result that is out of range has replaced its operand, scaled by 2^24576 into range.
static void describe_scaled_result(const struct fpe_machine *machine,
                                   const struct fpe_instruction *instruction,
                                   struct fpe_lane *lane) {
  const bool is_large = lane->raised == FPE_RAISED_OVERFLOW;
  ZydisDecodedOperand result = {.reg.value = fpe_operation_x87_result(instruction)};
  long double scaled = fpe_number_load(FPE_EXTENDED, operand_bytes(machine, &result, 0)).value;
  long double digits = log10l(fabsl(scaled)) + (is_large ? 24576 : -24576) * log10l(2);
  snprintf(lane->cause, sizeof lane->cause, "a result near 1e%+.0Lf is too %s for a long double",
           digits, is_large ? "large" : "small");
}

static void explain_x87(const struct fpe_machine *machine,
                        const struct fpe_instruction *instruction, struct fpe_lanes *lanes) {
  const struct fpe_operation *operation = &lanes->operation;
  struct fpe_lane *lane = &lanes->faulting[0];
  const unsigned status = fpe_registers_word(&machine->registers, FPE_XSAVE_X87_STATUS);
  if (!fpe_operation_find(instruction, &lanes->operation))
    return;
  lanes->count = 1;
  lane->raised = lanes->raised;
  if (lane->raised == FPE_RAISED_INVALID && (status & X87_STACK_FAULT)) {
    snprintf(lane->cause, sizeof lane->cause, "the x87 register stack is %s",
             status & X87_C1 ? "full" : "empty");
  } else if (lane->raised == FPE_RAISED_INEXACT) {
    snprintf(lane->cause, sizeof lane->cause, "a result was rounded");
  } else if (lane->raised >= FPE_RAISED_OVERFLOW && !operation->is_conversion &&
             fpe_machine_is_past_fault(machine)) {
    describe_scaled_result(machine, instruction, lane);
  } else {
    lane->operand_count = operation->source_count;
    for (int i = 0; i < lane->operand_count; i++) {
      const ZydisDecodedOperand *source = &operation->sources[i];
      const uint8_t *bytes = operand_bytes(machine, source, 0);
      lane->operands[i] = source->element_type == ZYDIS_ELEMENT_TYPE_INT
                              ? fpe_number_of_integer(load_integer(bytes, source->size / 8, false))
                              : fpe_number_load(fpe_format_of_size(source->size / 8), bytes);
    }
    describe(operation, false, lane);
  }
}

static void explain_integer(const struct fpe_machine *machine,
                            const struct fpe_instruction *instruction, struct fpe_lanes *lanes) {
  const bool is_unsigned = instruction->info.mnemonic == ZYDIS_MNEMONIC_DIV;
  if (!is_unsigned && instruction->info.mnemonic != ZYDIS_MNEMONIC_IDIV)
    return;
  const ZydisDecodedOperand *divisor = &instruction->operands[0];
  const size_t size = divisor->size / 8;
  const uint8_t *low = (const uint8_t *)&machine->registers.general[FPE_RAX];
  const uint8_t *high = size == 1 ? low + 1 : (const uint8_t *)&machine->registers.general[FPE_RDX];
  struct fpe_lane *lane = &lanes->faulting[0];
  *lane = (struct fpe_lane){.raised = FPE_RAISED_INTEGER_DIVIDE, .operand_count = 2};
  lane->operands[0] = fpe_number_of_integer(
      ldexpl(load_integer(high, size, is_unsigned), divisor->size) + load_integer(low, size, true));
  lane->operands[1] =
      fpe_number_of_integer(load_integer(operand_bytes(machine, divisor, 0), size, is_unsigned));
  lanes->operation = (struct fpe_operation){.lane_count = 1,
                                            .sources[1] = *divisor,
                                            .result_format = FPE_INTEGER,
                                            .result_size = size,
                                            .is_unsigned = is_unsigned};
  lanes->count = 1;
  const bool is_zero = lane->operands[1].value == 0;
  snprintf(lane->cause, sizeof lane->cause, "%.0Lf / %.0Lf%s%s", lane->operands[0].value,
           lane->operands[1].value, is_zero ? "" : " does not fit ",
           is_zero ? "" : fpe_operation_result_name(&lanes->operation));
}

// A masked operand may run into memory that is not there.
static bool load_memory_operand(struct fpe_machine *machine,
                                const struct fpe_instruction *instruction, enum fpe_unit unit) {
  const ZydisDecodedOperand *operand = fpe_instruction_memory(instruction);
  if (!operand)
    return true;
  uint64_t address = fpe_machine_address(machine, instruction, operand);
  if (unit == FPE_UNIT_X87 &&
      fpe_machine_is_past_fault(machine)) { // the general registers have moved on since
    memcpy(&address, machine->registers.xsave + FPE_XSAVE_X87_OPERAND, sizeof address);
    address += operand->mem.segment == ZYDIS_REGISTER_FS ? machine->fault->fs_base : 0;
  }
  const size_t size = operand->size / 8 < FPE_VECTOR_SIZE ? operand->size / 8 : FPE_VECTOR_SIZE;
  return machine->read(machine->context, address, machine->registers.operand, size) > 0;
}

void fpe_lanes_explain(struct fpe_machine *machine, const struct fpe_instruction *instruction,
                       struct fpe_lanes *lanes) {
  const uint64_t trap = machine->fault->gregs[REG_TRAPNO];
  const enum fpe_unit unit = trap == TRAP_VECTOR ? FPE_UNIT_VECTOR
                             : trap == TRAP_X87  ? FPE_UNIT_X87
                                                 : FPE_UNIT_INTEGER;
  // The x87 traps as soon as a flag is unmasked, so its flags are never stale. Those in MXCSR may
  // be, and are only the last resort.
  const unsigned flags = fpe_registers_word(
      &machine->registers, unit == FPE_UNIT_X87 ? FPE_XSAVE_X87_STATUS : FPE_XSAVE_MXCSR);
  const enum fpe_raised flagged = unit == FPE_UNIT_INTEGER
                                      ? FPE_RAISED_INTEGER_DIVIDE
                                      : gravest(flags & find_trapped(&machine->registers, unit));
  *lanes = (struct fpe_lanes){.unit = unit, .raised = flagged};
  if (!instruction || !load_memory_operand(machine, instruction, unit))
    return;
  if (unit == FPE_UNIT_INTEGER)
    explain_integer(machine, instruction, lanes);
  else if (unit == FPE_UNIT_X87)
    explain_x87(machine, instruction, lanes);
  else
    explain_vector(machine, instruction, lanes);
  if (!lanes->raised)
    lanes->raised = flagged;
}
