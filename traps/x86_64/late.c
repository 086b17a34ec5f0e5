#include "traps/x86_64/late.h"

#include <string.h>

enum { LONGEST_WALK = 48 }; // instructions, over all paths

// What an instruction that is left undone has yet to do. Each includes those before it.
enum debt {
  DEBT_NONE,
  DEBT_RESULT, // a register, which only a waiting instruction reads; it is gone before any call
  DEBT_POP,    // a comparison sets its flags at once, but may be the last instruction
  DEBT_READ,   // its operand must stay in memory
  DEBT_STORE,
};

struct walk {
  const uint8_t *bytes;
  size_t size;
  enum debt debt;
  bool compares;
  int steps_left;
};

static bool name_is_in(const struct fpe_instruction *instruction, const char *names) {
  const char *name = ZydisMnemonicGetString(instruction->info.mnemonic);
  for (const char *at = names; (at = strstr(at + 1, name));)
    if (at[-1] == ' ' && at[strlen(name)] == ' ')
      return true;
  return false;
}

static bool is_x87(const struct fpe_instruction *instruction) {
  return instruction->info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
         instruction->info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
         (instruction->info.opcode >> 3 == 0xd8 >> 3 ||
          instruction->info.mnemonic == ZYDIS_MNEMONIC_FWAIT);
}

static bool waits(const struct fpe_instruction *instruction) {
  return is_x87(instruction) &&
         !name_is_in(instruction, " fnstcw fnstsw fnstenv fnsave fnclex fninit ");
}

static bool compares(const struct fpe_instruction *instruction) {
  return strstr(ZydisMnemonicGetString(instruction->info.mnemonic), "com") ||
         instruction->info.mnemonic == ZYDIS_MNEMONIC_FTST;
}

// Moves raise nothing but for a full or an empty register stack, which no compiler brings about.
static enum debt debt_of(const struct fpe_instruction *instruction) {
  const ZydisDecodedOperand *memory = fpe_instruction_memory(instruction);
  const bool is_move = name_is_in(instruction, " fld fst fstp ") && (!memory || memory->size == 80);
  if (is_move || !waits(instruction) || instruction->info.meta.category == ZYDIS_CATEGORY_FCMOV ||
      name_is_in(instruction, " fild fbld fxch fchs fabs fxam ffree ffreep fnop fincstp fdecstp "
                              "fldz fld1 fldpi fldl2e fldl2t fldlg2 fldln2 fstpnce "))
    return DEBT_NONE;
  if (memory)
    return memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? DEBT_STORE : DEBT_READ;
  return compares(instruction) ? DEBT_POP : DEBT_RESULT;
}

static bool could_tell(const struct walk *walk, const struct fpe_instruction *instruction) {
  const ZydisInstructionCategory category = instruction->info.meta.category;
  if (name_is_in(instruction, " fnstenv fnsave fnclex fninit fxsave fxsave64 syscall ") ||
      category == ZYDIS_CATEGORY_XSAVE ||
      (instruction->info.mnemonic == ZYDIS_MNEMONIC_FNSTSW && !walk->compares))
    return true;
  for (int i = 0; i < instruction->info.operand_count && walk->debt >= DEBT_READ; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
        instruction->info.mnemonic != ZYDIS_MNEMONIC_NOP &&
        (walk->debt == DEBT_STORE || (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)))
      return true;
  }
  return false;
}

static bool decode_at(const struct walk *walk, size_t at, struct fpe_instruction *instruction) {
  return at < walk->size &&
         fpe_instruction_decode(instruction, at, walk->bytes + at, walk->size - at);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by steps_left
static bool path_is_safe(struct walk *walk, size_t at) {
  struct fpe_instruction next;
  while (walk->steps_left-- > 0 && decode_at(walk, at, &next)) {
    if (waits(&next))
      return true;
    if (could_tell(walk, &next))
      return false;
    const ZydisInstructionCategory category = next.info.meta.category;
    at += next.info.length;
    if (category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR &&
        category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_RET)
      continue;
    if (category == ZYDIS_CATEGORY_CALL || !next.info.raw.imm[0].is_relative)
      break;
    const size_t target = at + next.info.raw.imm[0].value.s;
    if (category == ZYDIS_CATEGORY_UNCOND_BR)
      at = target;
    else if (!path_is_safe(walk, target))
      return false;
  }
  return walk->debt == DEBT_RESULT;
}

static bool converts_before_load(const struct walk *walk, size_t at) {
  struct fpe_instruction conversion, next;
  return decode_at(walk, at, &conversion) && name_is_in(&conversion, " fist fistp ") &&
         decode_at(walk, at + conversion.info.length, &next) &&
         next.info.mnemonic == ZYDIS_MNEMONIC_FLDCW;
}

bool fpe_x87_must_wait(const uint8_t *bytes, size_t size, size_t at, size_t previous) {
  struct walk walk = {bytes, size, .steps_left = LONGEST_WALK};
  struct fpe_instruction instruction, next;
  if (!decode_at(&walk, at, &instruction))
    return false;
  at += instruction.info.length;
  if (instruction.info.mnemonic == ZYDIS_MNEMONIC_FLDCW &&
      (converts_before_load(&walk, at) || converts_before_load(&walk, previous)))
    return false;
  if (name_is_in(&instruction, " fldcw fldenv frstor "))
    return !decode_at(&walk, at, &next) || next.info.mnemonic != ZYDIS_MNEMONIC_FWAIT;
  walk.debt = debt_of(&instruction);
  walk.compares = compares(&instruction);
  return walk.debt != DEBT_NONE && !path_is_safe(&walk, at);
}
