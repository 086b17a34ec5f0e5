#include "traps/x86_64/lowering.h"

#include "traps/x86_64/meaning.h"

#include <string.h>
#include <sys/param.h>

// Operands.

static uint8_t general_number(ZydisRegister reg) {
  const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
  return class == ZYDIS_REGCLASS_GPR32 || class == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(reg)
                                                                        : FPE_NO_REGISTER;
}

struct fpe_memory_operand fpe_memory_lower(const struct fpe_instruction *instruction,
                                           const ZydisDecodedOperand *operand) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const ZydisDecodedOperandMem *memory = &operand->mem;
  const bool is_relative = ZydisRegisterGetClass(memory->base) == ZYDIS_REGCLASS_IP;
  return (struct fpe_memory_operand){
      .displacement = memory->disp.value + (is_relative ? instruction->address + info->length : 0),
      .base = general_number(memory->base),
      .index = general_number(memory->index),
      .scale = memory->scale,
      .size = (uint8_t)MIN(operand->size / 8, FPE_VECTOR_SIZE),
      .is_short = info->address_width == 32,
      .is_thread_local = memory->segment == ZYDIS_REGISTER_FS,
      .is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
      .is_masked = info->avx.mask.reg > ZYDIS_REGISTER_K0 ||
                   fpe_meaning_of(info->mnemonic).steering == FPE_CHOSEN_BY_SECOND};
}

// Gives a size of 0 for a register that holds no data, such as the flags or MXCSR.
static struct fpe_place place_register(const struct fpe_machine *machine,
                                       const ZydisDecodedInstruction *info, ZydisRegister reg,
                                       bool is_written) {
  const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
  const uint8_t width = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
  struct fpe_place place = {.width = width, .size = width, .is_written = is_written};
  size_t available = 0;
  for (; available < FPE_VECTOR_SIZE && fpe_machine_locate(machine, reg, available) >= 0;
       available += 16)
    place.offsets[available / 16] = (int16_t)fpe_machine_locate(machine, reg, available);
  if (class >= ZYDIS_REGCLASS_GPR8 && class <= ZYDIS_REGCLASS_GPR64) {
    place.kind = FPE_PLACE_GENERAL;
    place.size = is_written && width == 4 ? 8 : width;
  } else if (class >= ZYDIS_REGCLASS_XMM && class <= ZYDIS_REGCLASS_ZMM) {
    place.kind = FPE_PLACE_VECTOR;
    if (is_written && info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
      place.size = (uint8_t)available;
  } else if (class == ZYDIS_REGCLASS_MASK) {
    place.kind = FPE_PLACE_MASK;
    place.size = place.width = 8;
  } else {
    place.kind = FPE_PLACE_X87;
    place.size = class == ZYDIS_REGCLASS_X87 ? width : 0;
  }
  return place;
}

static struct fpe_place place_operand(const struct fpe_machine *machine,
                                      const ZydisDecodedInstruction *info,
                                      const ZydisDecodedOperand *operand) {
  const bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  struct fpe_place place = {.kind = FPE_PLACE_IMMEDIATE};
  if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
    place = place_register(machine, info, operand->reg.value, is_written);
  } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
    place = (struct fpe_place){.kind = FPE_PLACE_MEMORY, .is_written = is_written};
    place.width = place.size = (uint8_t)(operand->size / 8);
    place.is_broadcast = info->avx.broadcast.mode && !info->avx.broadcast.is_static;
    for (size_t chunk = 0; chunk < 4; chunk++)
      place.offsets[chunk] = (int16_t)(offsetof(struct fpe_registers, operand) + 16 * chunk);
  }
  // What is written only sometimes is otherwise kept.
  place.is_read =
      operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE);
  return place;
}

static bool add_place(struct fpe_influence *influence, struct fpe_place place) {
  if (influence->place_count == FPE_MAX_PLACES)
    return false;
  influence->places[influence->place_count++] = place;
  return true;
}

static bool add_places(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                       const struct fpe_meaning *meaning, struct fpe_influence *influence) {
  const ZydisDecodedInstruction *info = &instruction->info;
  bool fits = true;
  for (int i = 0; i < info->operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    const bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    struct fpe_place place = place_operand(machine, info, operand);
    if (is_register && ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_MMX)
      return false;
    if (is_register && operand->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
      place.role = FPE_ROLE_INDEX;
      if (operand->reg.value != ZYDIS_REGISTER_K0 && meaning->steering == FPE_INDEXED_BY_MASK)
        fits &= add_place(influence, place);
      else if (operand->reg.value != ZYDIS_REGISTER_K0)
        influence->mask = place.offsets[0];
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      influence->immediate = operand->imm.value.s;
      if (meaning->rule == FPE_RULE_LOGIC && meaning->source_count == 2)
        fits &= add_place(influence, place);
    } else if (!is_register && operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      for (int part = 0; part < 2; part++) {
        place = place_register(machine, info, part ? operand->mem.index : operand->mem.base, false);
        place.is_read = true;
        place.width = MIN(place.width, influence->places[0].width);
        fits &= !place.size || add_place(influence, place);
      }
    } else if (place.size) {
      fits &= add_place(influence, place);
    }
  }
  return fits;
}

// Rules.

static bool has_immediate(const struct fpe_instruction *instruction) {
  for (int i = 0; i < instruction->info.operand_count; i++)
    if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
      return true;
  return false;
}

static void describe_flags(const struct fpe_instruction *instruction,
                           struct fpe_influence *influence) {
  const ZydisAccessedFlags *flags = instruction->info.cpu_flags;
  if (!flags)
    return;
  influence->read_flags = flags->tested & FPE_ARITHMETIC_FLAGS;
  influence->computed_flags = (flags->modified | flags->undefined) & FPE_ARITHMETIC_FLAGS;
  influence->replaced_flags =
      influence->computed_flags | ((flags->set_0 | flags->set_1) & FPE_ARITHMETIC_FLAGS);
  if (instruction->info.mnemonic == ZYDIS_MNEMONIC_BLSI) // Zydis 4.0 has it clear the carry
    influence->computed_flags |= FPE_CARRY_FLAG;
  // A shift or a rotation by 0 leaves the flags as they were.
  const ZydisInstructionCategory category = instruction->info.meta.category;
  if ((category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE) &&
      !(influence->immediate & 31))
    influence->replaced_flags = 0;
}

static void describe_elements(const ZydisDecodedInstruction *info,
                              const struct fpe_meaning *meaning, struct fpe_influence *influence) {
  for (int i = 0; i < influence->place_count; i++) {
    struct fpe_place *place = &influence->places[i];
    const uint8_t element = i ? meaning->source_element : meaning->element;
    place->element = element ? element : place->width;
    if (place->kind == FPE_PLACE_MASK && influence->rule == FPE_RULE_LOGIC)
      place->width = meaning->element;
  }
  const size_t length = info->avx.vector_length ? info->avx.vector_length / 8 : 16;
  influence->is_scalar = meaning->is_scalar;
  influence->element_count =
      meaning->is_scalar ? 1 : length / MAX(meaning->element, meaning->source_element);
  influence->source_count = meaning->source_count;
  const bool is_fused = meaning->source_count == 3 && meaning->phrase;
  influence->upper_source = info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY && !is_fused;
  influence->table = meaning->source_count == 3 ? (uint8_t)influence->immediate : meaning->table;
  influence->carry_table = meaning->carry_table;
}

static void describe_copy(const struct fpe_instruction *instruction,
                          const struct fpe_meaning *meaning, struct fpe_influence *influence) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const enum fpe_steering steering = meaning->steering;
  struct fpe_place *places = influence->places, *steerer = NULL;
  const bool chooses = steering == FPE_CHOSEN_BY_SECOND || steering == FPE_CHOSEN_BY_LAST;
  places[0].element =
      influence->mask ? instruction->operands[0].element_size / 8 : meaning->element;
  influence->element_count = meaning->is_scalar ? 1 : places[0].width / MAX(places[0].element, 1);
  influence->copies_to_carry = info->mnemonic == ZYDIS_MNEMONIC_BT;
  if (info->mnemonic == ZYDIS_MNEMONIC_MOV && has_immediate(instruction))
    influence->rule = FPE_RULE_SPREAD;
  if (!steering || steering == FPE_INDEXED_BY_MASK || has_immediate(instruction))
    return;
  steerer = steering == FPE_INDEXED_BY_FIRST ? places
            : steering == FPE_INDEXED_BY_SECOND || steering == FPE_CHOSEN_BY_SECOND
                ? places + 1
                : places + influence->place_count - 1;
  steerer->role = chooses ? FPE_ROLE_CHOICE : FPE_ROLE_INDEX;
  steerer->element = places[0].element;
  // One register cannot hold both the marks that are moved and the values that steer them.
  for (const struct fpe_place *place = places; place < places + influence->place_count; place++)
    if (place != steerer && place->is_read && place->offsets[0] / 8 == steerer->offsets[0] / 8)
      influence->rule = FPE_RULE_SPREAD;
  if (influence->rule == FPE_RULE_SPREAD && steering == FPE_CHOSEN_BY_LAST) {
    influence->rule = FPE_RULE_ELEMENTS;
    describe_elements(info, meaning, influence);
    influence->source_count = 3;
  }
}

static void describe_x87(const struct fpe_instruction *instruction,
                         struct fpe_influence *influence) {
  enum { C0 = 0x100, C2 = 0x400, C3 = 0x4000 }; // C1 matters only where these are set too
  const ZydisDecodedInstruction *info = &instruction->info;
  const ZydisAccessedFlagsMask codes = info->fpu_flags ? info->fpu_flags->modified : 0;
  influence->x87_codes = (codes & ZYDIS_FPUFLAG_C0 ? C0 : 0) | (codes & ZYDIS_FPUFLAG_C2 ? C2 : 0) |
                         (codes & ZYDIS_FPUFLAG_C3 ? C3 : 0);
  influence->swaps = info->mnemonic == ZYDIS_MNEMONIC_FXCH;
  influence->replaces_top = !info->operand_count_visible;
  influence->reads_x87_codes = info->mnemonic == ZYDIS_MNEMONIC_FNSTSW;
  // The tag word describes every register, and the last two push only if their operand is in range.
  influence->involves_x87_stack = info->mnemonic == ZYDIS_MNEMONIC_FNSTENV ||
                                  info->mnemonic == ZYDIS_MNEMONIC_FPTAN ||
                                  info->mnemonic == ZYDIS_MNEMONIC_FSINCOS;
}

static void cancel_sources(const struct fpe_meaning *meaning, struct fpe_influence *influence) {
  if (!meaning->cancels || influence->place_count < 2)
    return;
  struct fpe_place *last = &influence->places[influence->place_count - 1];
  if (last->kind == FPE_PLACE_IMMEDIATE || last->offsets[0] != last[-1].offsets[0])
    return;
  last[0].is_read = last[-1].is_read = false;
  influence->source_count = 0;
}

// Where a result may be written only in part, or not at all, its old marks stay.
static void keep_old_results(const struct fpe_instruction *instruction,
                             struct fpe_influence *influence) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const bool scans = info->mnemonic == ZYDIS_MNEMONIC_BSF || info->mnemonic == ZYDIS_MNEMONIC_BSR;
  struct fpe_place *result = influence->places;
  if (result->kind == FPE_PLACE_VECTOR)
    result->is_read |= info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
  if (scans || fpe_meaning_of(info->mnemonic).steering == FPE_CHOSEN_BY_SECOND)
    result->is_read = true;
  for (int i = 0;
       i < influence->place_count && (scans || info->meta.category == ZYDIS_CATEGORY_SEMAPHORE);
       i++)
    influence->places[i].width = influence->places[i].size;
}

static bool describe_influence(const struct fpe_machine *machine,
                               const struct fpe_instruction *instruction,
                               struct fpe_influence *influence) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const struct fpe_meaning meaning = fpe_meaning_of(info->mnemonic);
  const bool is_x87 =
      info->meta.category == ZYDIS_CATEGORY_X87_ALU || info->meta.category == ZYDIS_CATEGORY_FCMOV;
  if (!add_places(machine, instruction, &meaning, influence))
    return false;
  influence->rule = is_x87 ? FPE_RULE_X87 : meaning.rule;
  influence->is_boolean = info->meta.category == ZYDIS_CATEGORY_SETCC;
  influence->mask_zeroes = info->avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
  describe_flags(instruction, influence);
  if (is_x87)
    describe_x87(instruction, influence);
  else if (meaning.rule == FPE_RULE_COPY)
    describe_copy(instruction, &meaning, influence);
  else if (meaning.rule != FPE_RULE_SPREAD)
    describe_elements(info, &meaning, influence);
  if (influence->rule == FPE_RULE_SPREAD)
    keep_old_results(instruction, influence);
  cancel_sources(&meaning, influence);
  return true;
}

// Steps.

static enum fpe_step_kind lower_computation(const struct fpe_machine *machine,
                                            const struct fpe_instruction *instruction,
                                            struct fpe_step *step) {
  const ZydisDecodedInstruction *info = &instruction->info;
  step->influence.code = fpe_execute_prepare(instruction, &step->code_size);
  if (step->influence.code && info->meta.category == ZYDIS_CATEGORY_COND_BR) {
    describe_flags(instruction, &step->influence);
    step->influence.immediate =
        (int64_t)(instruction->address + info->length + instruction->operands[0].imm.value.u);
    return FPE_STEP_BRANCH;
  }
  if (!step->influence.code || !describe_influence(machine, instruction, &step->influence))
    return FPE_STEP_UNSUPPORTED;
  switch (info->mnemonic) {
  case ZYDIS_MNEMONIC_DIV:
    return FPE_STEP_DIVIDE;
  case ZYDIS_MNEMONIC_IDIV:
    return FPE_STEP_SIGNED_DIVIDE;
  case ZYDIS_MNEMONIC_STMXCSR:
  case ZYDIS_MNEMONIC_VSTMXCSR:
    return FPE_STEP_READ_MODES;
  case ZYDIS_MNEMONIC_LDMXCSR:
  case ZYDIS_MNEMONIC_VLDMXCSR:
  case ZYDIS_MNEMONIC_FLDCW:
  case ZYDIS_MNEMONIC_FLDENV:
    return FPE_STEP_SET_MODES;
  case ZYDIS_MNEMONIC_RDTSC:
  case ZYDIS_MNEMONIC_RDTSCP:
    return FPE_STEP_READ_CLOCK;
  default:
    step->can_raise = fpe_code_uses_modes(instruction);
    return FPE_STEP_COMPUTE;
  }
}

// For a step whose operand is one word.
static enum fpe_step_kind lower_word(const struct fpe_machine *machine,
                                     const struct fpe_instruction *instruction,
                                     enum fpe_step_kind kind, struct fpe_step *step) {
  const ZydisDecodedOperand *operand = instruction->operands;
  const struct fpe_place place = place_operand(machine, &instruction->info, operand);
  step->influence.places[0] = place;
  if (place.kind == FPE_PLACE_IMMEDIATE) {
    const uint64_t next = instruction->address + instruction->info.length;
    step->influence.immediate =
        (int64_t)(operand->imm.value.u + (operand->imm.is_relative ? next : 0));
    return instruction->info.operand_width == 64 ? kind : FPE_STEP_UNSUPPORTED;
  }
  const bool can_be_memory = kind != FPE_STEP_POP;
  return place.width == 8 && (place.kind == FPE_PLACE_GENERAL || can_be_memory)
             ? kind
             : FPE_STEP_UNSUPPORTED;
}

static enum fpe_step_kind lower_string(const struct fpe_instruction *instruction,
                                       struct fpe_step *step) {
  const char *name = fpe_instruction_name(instruction);
  step->repeats = instruction->info.attributes & ZYDIS_ATTRIB_HAS_REP;
  return strncmp(name, "movs", 4) == 0   ? FPE_STEP_MOVE_STRING
         : strncmp(name, "stos", 4) == 0 ? FPE_STEP_FILL_STRING
                                         : FPE_STEP_UNSUPPORTED;
}

static enum fpe_step_kind lower_gather(const struct fpe_machine *machine,
                                       const struct fpe_instruction *instruction,
                                       const ZydisDecodedOperand *memory, struct fpe_step *step) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const ZydisDecodedOperand *operands = instruction->operands;
  if (info->operand_count_visible != 3)
    return FPE_STEP_UNSUPPORTED;
  const bool scatters = memory == operands;
  const int mask = info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? 1 : 2;
  struct fpe_place *places = step->influence.places;
  places[0] = place_register(machine, info, operands[scatters ? 2 : 0].reg.value, true);
  places[1] = place_register(machine, info, memory->mem.index, false);
  places[2] = place_register(machine, info, operands[mask].reg.value, true);
  places[0].element = step->memory.size;
  places[1].element = strstr(fpe_instruction_name(instruction), "erq") ? 8 : 4;
  step->influence.element_count =
      info->avx.vector_length / 8 / MAX(places[0].element, places[1].element);
  return scatters ? FPE_STEP_SCATTER : FPE_STEP_GATHER;
}

static enum fpe_step_kind lower(const struct fpe_machine *machine,
                                const struct fpe_instruction *instruction, struct fpe_step *step) {
  const ZydisDecodedInstruction *info = &instruction->info;
  const ZydisDecodedOperand *memory = fpe_instruction_memory(instruction);
  if (memory)
    step->memory = fpe_memory_lower(instruction, memory);
  switch (info->mnemonic) {
  case ZYDIS_MNEMONIC_JMP:
    return lower_word(machine, instruction, FPE_STEP_JUMP, step);
  case ZYDIS_MNEMONIC_CALL:
    return lower_word(machine, instruction, FPE_STEP_CALL, step);
  case ZYDIS_MNEMONIC_PUSH:
    return lower_word(machine, instruction, FPE_STEP_PUSH, step);
  case ZYDIS_MNEMONIC_POP:
    return lower_word(machine, instruction, FPE_STEP_POP, step);
  case ZYDIS_MNEMONIC_RET:
    return info->operand_count_visible ? FPE_STEP_UNSUPPORTED : FPE_STEP_RETURN;
  case ZYDIS_MNEMONIC_LEAVE:
    return FPE_STEP_LEAVE;
  case ZYDIS_MNEMONIC_LEA:
    if (ZydisRegisterGetClass(instruction->operands[1].mem.base) != ZYDIS_REGCLASS_IP)
      break;
    step->memory = fpe_memory_lower(instruction, &instruction->operands[1]);
    return lower_word(machine, instruction, FPE_STEP_SET, step);
  case ZYDIS_MNEMONIC_SYSCALL:
    return FPE_STEP_SYSTEM_CALL;
  case ZYDIS_MNEMONIC_VZEROUPPER:
  case ZYDIS_MNEMONIC_VZEROALL:
    step->influence.immediate = info->mnemonic == ZYDIS_MNEMONIC_VZEROALL ? 0 : 16;
    return FPE_STEP_ZERO_VECTORS;
  case ZYDIS_MNEMONIC_FXSAVE:
  case ZYDIS_MNEMONIC_XSAVE:
  case ZYDIS_MNEMONIC_XSAVEC:
    return FPE_STEP_SAVE_VECTORS;
  case ZYDIS_MNEMONIC_FXRSTOR:
  case ZYDIS_MNEMONIC_XRSTOR:
    return FPE_STEP_RESTORE_VECTORS;
  case ZYDIS_MNEMONIC_ENDBR64:
  case ZYDIS_MNEMONIC_LFENCE:
  case ZYDIS_MNEMONIC_MFENCE:
  case ZYDIS_MNEMONIC_SFENCE:
  case ZYDIS_MNEMONIC_PAUSE:
  case ZYDIS_MNEMONIC_NOP:
    return FPE_STEP_NOTHING;
  default:
    break;
  }
  if (info->meta.category == ZYDIS_CATEGORY_PREFETCH)
    return FPE_STEP_NOTHING;
  if (info->meta.category == ZYDIS_CATEGORY_STRINGOP)
    return lower_string(instruction, step);
  if (memory && memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
    return lower_gather(machine, instruction, memory, step);
  return lower_computation(machine, instruction, step);
}

void fpe_step_lower(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                    struct fpe_step *step) {
  *step = (struct fpe_step){.address = instruction->address, .length = instruction->info.length};
  memcpy(step->bytes, instruction->bytes, step->length);
  step->kind = lower(machine, instruction, step);
}
