#include "traps/x86_64/code.h"

#include "traps/x86_64/meaning.h"

#include <string.h>

static bool category_is_contained(const ZydisDecodedInstruction *info) {
  switch (info->meta.category) {
  case ZYDIS_CATEGORY_ADOX_ADCX:
  case ZYDIS_CATEGORY_AES:
  case ZYDIS_CATEGORY_AVX:
  case ZYDIS_CATEGORY_AVX2:
  case ZYDIS_CATEGORY_AVX512:
  case ZYDIS_CATEGORY_AVX512_BITALG:
  case ZYDIS_CATEGORY_AVX512_VBMI:
  case ZYDIS_CATEGORY_BINARY:
  case ZYDIS_CATEGORY_BITBYTE:
  case ZYDIS_CATEGORY_BLEND:
  case ZYDIS_CATEGORY_BMI1:
  case ZYDIS_CATEGORY_BMI2:
  case ZYDIS_CATEGORY_BROADCAST:
  case ZYDIS_CATEGORY_CMOV:
  case ZYDIS_CATEGORY_COMPRESS:
  case ZYDIS_CATEGORY_CONFLICT:
  case ZYDIS_CATEGORY_CONVERT:
  case ZYDIS_CATEGORY_DATAXFER:
  case ZYDIS_CATEGORY_EXPAND:
  case ZYDIS_CATEGORY_FCMOV:
  case ZYDIS_CATEGORY_FLAGOP:
  case ZYDIS_CATEGORY_FMA4:
  case ZYDIS_CATEGORY_FP16:
  case ZYDIS_CATEGORY_KMASK:
  case ZYDIS_CATEGORY_LOGICAL:
  case ZYDIS_CATEGORY_LOGICAL_FP:
  case ZYDIS_CATEGORY_LZCNT:
  case ZYDIS_CATEGORY_MMX:
  case ZYDIS_CATEGORY_ROTATE:
  case ZYDIS_CATEGORY_SEMAPHORE:
  case ZYDIS_CATEGORY_SETCC:
  case ZYDIS_CATEGORY_SHIFT:
  case ZYDIS_CATEGORY_SSE:
  case ZYDIS_CATEGORY_STTNI:
  case ZYDIS_CATEGORY_VBMI2:
  case ZYDIS_CATEGORY_VFMA:
  case ZYDIS_CATEGORY_X87_ALU:
  case ZYDIS_CATEGORY_XOP:
    return true;
  default:
    return info->mnemonic == ZYDIS_MNEMONIC_LEA || info->mnemonic == ZYDIS_MNEMONIC_CPUID ||
           info->mnemonic == ZYDIS_MNEMONIC_RDTSC || info->mnemonic == ZYDIS_MNEMONIC_RDTSCP;
  }
}

static bool operand_is_contained(const struct fpe_machine *machine,
                                 const struct fpe_instruction *instruction,
                                 const ZydisDecodedOperand *operand) {
  if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
    ZydisRegister reg = operand->reg.value;
    return fpe_machine_locate(machine, reg, 0) >= 0 || reg == ZYDIS_REGISTER_MXCSR ||
           (reg >= ZYDIS_REGISTER_X87CONTROL && reg <= ZYDIS_REGISTER_X87TAG);
  }
  if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
    return true;
  // `bt [memory], register` reaches as far from its operand as the register says.
  bool is_bit_string = strncmp(fpe_instruction_name(instruction), "bt", 2) == 0 &&
                       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
  return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.segment != ZYDIS_REGISTER_GS &&
         operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM &&
         operand->size <= 8 * FPE_VECTOR_SIZE && !is_bit_string;
}

static bool has_register_of(const struct fpe_instruction *instruction, ZydisRegisterClass first,
                            ZydisRegisterClass last) {
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    const ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && class >= first && class <= last)
      return true;
  }
  return false;
}

static bool uses_x87(const struct fpe_instruction *instruction) {
  const ZydisInstructionCategory category = instruction->info.meta.category;
  return category == ZYDIS_CATEGORY_X87_ALU || category == ZYDIS_CATEGORY_MMX ||
         has_register_of(instruction, ZYDIS_REGCLASS_X87, ZYDIS_REGCLASS_MMX);
}

bool fpe_code_uses_modes(const struct fpe_instruction *instruction) {
  const ZydisInstructionCategory category = instruction->info.meta.category;
  const enum fpe_rule rule = fpe_meaning_of(instruction->info.mnemonic).rule;
  return rule != FPE_RULE_COPY && rule != FPE_RULE_LOGIC &&
         (category == ZYDIS_CATEGORY_SSE || category == ZYDIS_CATEGORY_AVX ||
          category == ZYDIS_CATEGORY_CONVERT ||
          instruction->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
          has_register_of(instruction, ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_ZMM));
}

// The code loads just the registers that the instruction names, runs it, and stores its results.

struct emitter {
  const struct fpe_machine *machine;
  uint8_t *out, *end;
  ZydisRegister base; // points at the struct fpe_registers
  bool has_failed;
};

static ZydisEncoderOperand named(ZydisRegister reg) {
  return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = reg};
}

static ZydisEncoderOperand number(uint64_t value) {
  return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.u = value};
}

static ZydisEncoderOperand saved(const struct emitter *emitter, ptrdiff_t offset, uint16_t size) {
  return (ZydisEncoderOperand){
      .type = ZYDIS_OPERAND_TYPE_MEMORY,
      .mem = {.base = emitter->base, .displacement = offset, .size = size}};
}

static void emit(struct emitter *emitter, ZydisMnemonic mnemonic,
                 const ZydisEncoderOperand operands[static ZYDIS_ENCODER_MAX_OPERANDS]) {
  ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64, .mnemonic = mnemonic};
  memcpy(request.operands, operands, sizeof request.operands);
  while (request.operand_count < ZYDIS_ENCODER_MAX_OPERANDS && operands[request.operand_count].type)
    request.operand_count++;
  ZyanUSize size = (ZyanUSize)(emitter->end - emitter->out);
  if (ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, emitter->out, &size)))
    emitter->out += size;
  else
    emitter->has_failed = true;
}

#define EMIT(mnemonic, ...)                                                                        \
  emit(emitter, ZYDIS_MNEMONIC_##mnemonic,                                                         \
       (ZydisEncoderOperand[ZYDIS_ENCODER_MAX_OPERANDS]){__VA_ARGS__})
#define FIELD(name, size) saved(emitter, offsetof(struct fpe_registers, name), size)

// An XSAVE area keeps each of the first 16 vector registers in up to three pieces.
static void transfer_vector(struct emitter *emitter, ZydisRegister reg, bool loads) {
  const int id = (uint8_t)ZydisRegisterGetId(reg);
  const ZydisEncoderOperand xmm = named(ZYDIS_REGISTER_XMM0 + id), one = number(1),
                            ymm = named(ZYDIS_REGISTER_YMM0 + id),
                            zmm = named(ZYDIS_REGISTER_ZMM0 + id), all = named(ZYDIS_REGISTER_K0);
  const ptrdiff_t second = fpe_machine_locate(emitter->machine, reg, 16);
  const ptrdiff_t third = fpe_machine_locate(emitter->machine, reg, 32);
  const ZydisEncoderOperand first =
      saved(emitter, fpe_machine_locate(emitter->machine, reg, 0), id < 16 ? 16 : 64);
  if (id >= 16)
    EMIT(VMOVUPS, loads ? zmm : first, all, loads ? first : zmm);
  else if (second < 0)
    EMIT(MOVUPS, loads ? xmm : first, loads ? first : xmm);
  else
    EMIT(VMOVUPS, loads ? xmm : first, loads ? first : xmm);
  if (id < 16 && second >= 0 && loads)
    EMIT(VINSERTF128, ymm, ymm, saved(emitter, second, 16), one);
  else if (id < 16 && second >= 0)
    EMIT(VEXTRACTF128, saved(emitter, second, 16), ymm, one);
  if (id < 16 && third >= 0 && loads)
    EMIT(VINSERTF64X4, zmm, all, zmm, saved(emitter, third, 32), one);
  else if (id < 16 && third >= 0)
    EMIT(VEXTRACTF64X4, saved(emitter, third, 32), all, zmm, one);
}

static void transfer_vectors(struct emitter *emitter, const struct fpe_instruction *instruction,
                             bool loads) {
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        !(loads || (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)))
      continue;
    const ZydisRegister reg = operand->reg.value;
    const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    const bool is_wide = __builtin_cpu_supports("avx512bw");
    const ZydisEncoderOperand mask =
        saved(emitter, fpe_machine_locate(emitter->machine, reg, 0), is_wide ? 8 : 2);
    if (class >= ZYDIS_REGCLASS_XMM && class <= ZYDIS_REGCLASS_ZMM)
      transfer_vector(emitter, reg, loads);
    else if (class == ZYDIS_REGCLASS_MASK && is_wide)
      EMIT(KMOVQ, loads ? named(reg) : mask, loads ? mask : named(reg));
    else if (class == ZYDIS_REGCLASS_MASK)
      EMIT(KMOVW, loads ? named(reg) : mask, loads ? mask : named(reg));
  }
}

static void transfer_general(struct emitter *emitter, unsigned set, bool loads) {
  for (int i = 0; i < 16; i++) {
    const ZydisEncoderOperand reg = named(ZYDIS_REGISTER_RAX + i);
    const ZydisEncoderOperand copy =
        saved(emitter, (ptrdiff_t)offsetof(struct fpe_registers, general) + 8L * i, 8);
    if (set >> i & 1)
      EMIT(MOV, loads ? reg : copy, loads ? copy : reg);
  }
}

static unsigned general_bit(ZydisRegister reg) {
  const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
  if (class < ZYDIS_REGCLASS_GPR8 || class > ZYDIS_REGCLASS_GPR64)
    return 0;
  return 1U << (ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) -
                ZYDIS_REGISTER_RAX);
}

static unsigned find_general(const struct fpe_instruction *instruction) {
  unsigned set = 0;
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
      set |= general_bit(operand->reg.value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
      set |= general_bit(operand->mem.base) | general_bit(operand->mem.index);
  }
  return set;
}

// A free register that the instruction's ModRM byte can name with its prefixes left as they are.
static int choose_base(const ZydisDecodedInstruction *info, unsigned taken) {
  const bool is_high = info->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX    ? !info->raw.vex.B
                       : info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? !info->raw.evex.B
                       : info->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP  ? !info->raw.xop.B
                                                                           : info->raw.rex.B;
  int base = is_high ? 11 : FPE_RDI;
  while (taken >> base & 1 || base == FPE_RSP)
    base = base == 8 ? 15 : base - 1;
  return base;
}

static void emit_operand(struct emitter *emitter, unsigned reg_field) {
  const int32_t displacement = offsetof(struct fpe_registers, operand);
  *emitter->out++ = (uint8_t)(0x80 | reg_field << 3 | (emitter->base - ZYDIS_REGISTER_RAX) % 8);
  emitter->out = mempcpy(emitter->out, &displacement, sizeof displacement);
}

static void emit_redirected(struct emitter *emitter, const struct fpe_instruction *instruction) {
  enum { PREFIX_FS = 0x64, PREFIX_ADDRESS_SIZE = 0x67 };
  const ZydisDecodedInstruction *info = &instruction->info;
  for (int i = 0; i < info->raw.modrm.offset; i++) {
    uint8_t byte = instruction->bytes[i];
    if (i >= info->raw.prefix_count || (byte != PREFIX_FS && byte != PREFIX_ADDRESS_SIZE &&
                                        info->raw.prefixes[i].type != ZYDIS_PREFIX_TYPE_IGNORED))
      *emitter->out++ = byte;
  }
  size_t immediate = info->raw.modrm.offset + 1U + info->raw.disp.size / 8 +
                     !!(info->attributes & ZYDIS_ATTRIB_HAS_SIB);
  emit_operand(emitter, info->raw.modrm.reg);
  emitter->out = mempcpy(emitter->out, instruction->bytes + immediate, info->length - immediate);
}

static bool is_jump_on_flags(const ZydisDecodedInstruction *info) {
  return info->meta.category == ZYDIS_CATEGORY_COND_BR &&
         info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
         (info->opcode >> 4 == 7 || info->opcode >> 4 == 8);
}

static void emit_instruction(struct emitter *emitter, const struct fpe_instruction *instruction) {
  const ZydisDecodedInstruction *info = &instruction->info;
  if (emitter->end - emitter->out < 2L * ZYDIS_MAX_INSTRUCTION_LENGTH) {
    emitter->has_failed = true;
  } else if (is_jump_on_flags(info)) {
    *emitter->out++ = 0x0f; // setcc, with the same condition
    *emitter->out++ = 0x90 | (info->opcode & 15);
    emit_operand(emitter, 0);
  } else if (fpe_instruction_memory(instruction)) {
    emit_redirected(emitter, instruction);
  } else {
    emitter->out = mempcpy(emitter->out, instruction->bytes, info->length);
  }
}

static void emit_code(struct emitter *emitter, const struct fpe_instruction *instruction) {
  enum { PRESERVED = 0xf028, LOADED_FLAGS = FPE_ARITHMETIC_FLAGS | ZYDIS_CPUFLAG_DF };
  const unsigned general = find_general(instruction);
  const int base =
      is_jump_on_flags(&instruction->info) ? FPE_RDI : choose_base(&instruction->info, general);
  const unsigned pushed = (general | 1U << base) & PRESERVED;
  const bool has_flags = has_register_of(instruction, ZYDIS_REGCLASS_FLAGS, ZYDIS_REGCLASS_FLAGS);
  const bool has_x87 = uses_x87(instruction);
  const bool has_modes = has_x87 || fpe_code_uses_modes(instruction);
  emitter->base = ZYDIS_REGISTER_RAX + base;
  const ZydisEncoderOperand stack = named(ZYDIS_REGISTER_RSP), flags = FIELD(flags, 8);
  const ZydisEncoderOperand mxcsr = saved(emitter, FPE_XSAVE_MXCSR, 4);
  for (int i = 0; i < 16; i++)
    if (pushed >> i & 1)
      EMIT(PUSH, named(ZYDIS_REGISTER_RAX + i));
  EMIT(MOV, named(emitter->base), named(ZYDIS_REGISTER_RDI));
  if (has_modes) {
    EMIT(STMXCSR, FIELD(host_mxcsr, 4));
    EMIT(LDMXCSR, mxcsr);
  }
  if (has_x87)
    EMIT(FXRSTOR64, FIELD(xsave, FPE_XSAVE_HEADER));
  transfer_vectors(emitter, instruction, true);
  if (has_flags) {
    EMIT(AND, flags, number(LOADED_FLAGS));
    EMIT(PUSH, flags);
    EMIT(POPFQ, {0});
  }
  EMIT(MOV, FIELD(host_stack, 8), stack);
  transfer_general(emitter, general, true);
  emit_instruction(emitter, instruction);
  transfer_general(emitter, general, false);
  if (general >> FPE_RSP & 1)
    EMIT(MOV, stack, FIELD(host_stack, 8));
  if (has_flags) {
    EMIT(PUSHFQ, {0});
    EMIT(POP, flags);
    EMIT(CLD, {0});
  }
  transfer_vectors(emitter, instruction, false);
  if (has_x87) {
    EMIT(FXSAVE64, FIELD(xsave, FPE_XSAVE_HEADER));
    EMIT(FNINIT, {0});
  }
  if (has_modes) {
    EMIT(STMXCSR, mxcsr);
    EMIT(LDMXCSR, FIELD(host_mxcsr, 4));
  }
  if (has_register_of(instruction, ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_ZMM) &&
      fpe_machine_locate(emitter->machine, ZYDIS_REGISTER_YMM0, 16) >= 0)
    EMIT(VZEROUPPER, {0});
  for (int i = 15; i >= 0; i--)
    if (pushed >> i & 1)
      EMIT(POP, named(ZYDIS_REGISTER_RAX + i));
  EMIT(RET, {0});
}

static bool is_contained(const struct fpe_machine *machine,
                         const struct fpe_instruction *instruction) {
  for (int i = 0; i < instruction->info.operand_count; i++)
    if (!operand_is_contained(machine, instruction, &instruction->operands[i]))
      return false;
  return category_is_contained(&instruction->info);
}

size_t fpe_code_write(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                      uint8_t code[static FPE_MAX_CODE_SIZE]) {
  struct emitter emitter = {machine, code, .end = code + FPE_MAX_CODE_SIZE};
  if (!is_jump_on_flags(&instruction->info) && !is_contained(machine, instruction))
    return 0;
  emit_code(&emitter, instruction);
  return emitter.has_failed ? 0 : (size_t)(emitter.out - code);
}
