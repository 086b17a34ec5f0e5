#include "libfpe/x86_64/survey.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum { LARGEST_SURVEY = 1 << 20 }; // bytes of code: some 40 ms

struct decoded {
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool instruction_decode(const uint8_t *code, size_t size, struct decoded *at) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &at->info, at->operands));
}

static bool operand_is(const ZydisDecodedOperand *operand, ZydisRegister reg) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

// Moves and logic do not count: compilers use their float forms for data of any type.
static unsigned instruction_arithmetic(const struct decoded *at) {
  static const char *const operations[] = {"add", "sub", "mul", "div", "sqrt",
                                           "min", "max", "cmp", "comi"};
  const ZydisElementType type = at->operands[0].element_type;
  if (at->info.operand_count == 0 ||
      (type != ZYDIS_ELEMENT_TYPE_FLOAT32 && type != ZYDIS_ELEMENT_TYPE_FLOAT64))
    return 0;
  const char *name = ZydisMnemonicGetString(at->info.mnemonic);
  for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
    if (strstr(name, operations[i]))
      return type == ZYDIS_ELEMENT_TYPE_FLOAT32 ? FPE_ARITHMETIC_FLOAT : FPE_ARITHMETIC_DOUBLE;
  return 0;
}

// `sub rsp, N`, or the `lea r11, [rsp - N]` that starts a loop of stack probes.
static int64_t instruction_stack_taken(const struct decoded *at) {
  const ZydisDecodedOperand *source = &at->operands[1];
  if (at->info.mnemonic == ZYDIS_MNEMONIC_SUB && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
      operand_is(&at->operands[0], ZYDIS_REGISTER_RSP))
    return source->imm.value.s;
  if (at->info.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RSP)
    return -source->mem.disp.value;
  return 0;
}

static uint64_t instruction_odd_floats(const struct decoded *at) {
  for (int i = 1; i < at->info.operand_count_visible; i++) {
    const ZydisDecodedOperand *operand = &at->operands[i];
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RBP ||
        operand->element_type != ZYDIS_ELEMENT_TYPE_FLOAT32 || operand->size != 32)
      continue;
    const uint64_t below = (uint64_t)-operand->mem.disp.value;
    if (below % 8 == 4 && below / 8 < 64)
      return UINT64_C(1) << below / 8;
  }
  return 0;
}

static bool instruction_is_prologue(const struct decoded *at) {
  return at->info.mnemonic == ZYDIS_MNEMONIC_ENDBR64 || instruction_stack_taken(at) > 0 ||
         (at->info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
          at->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

// Only what cannot fault, since a fault in the copy would have no place in the program.
static bool instruction_is_movable(const struct decoded *at) {
  const ZydisMnemonic mnemonic = at->info.mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_LEA)
    return !(at->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE);
  if (instruction_is_prologue(at))
    return true;
  for (int i = 0; i < at->info.operand_count; i++)
    if (at->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
      return false;
  const ZydisInstructionCategory category = at->info.meta.category;
  return category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_LOGICAL ||
         category == ZYDIS_CATEGORY_LOGICAL_FP ||
         (category == ZYDIS_CATEGORY_BINARY && mnemonic != ZYDIS_MNEMONIC_DIV &&
          mnemonic != ZYDIS_MNEMONIC_IDIV);
}

// Adds what the code shows to `survey`, until it has seen any of the `enough` arithmetic.
static void code_sweep(const uint8_t *code, size_t size, unsigned enough,
                       struct fpe_survey *survey) {
  struct decoded at;
  for (size_t done = 0; done < size && !(survey->arithmetic & enough);) {
    if (!instruction_decode(code + done, size - done, &at)) {
      done++;
      continue;
    }
    done += at.info.length;
    survey->arithmetic |= instruction_arithmetic(&at);
    survey->odd_floats |= instruction_odd_floats(&at);
    const int64_t taken = instruction_stack_taken(&at);
    if (taken > survey->frame_size)
      survey->frame_size = (uint32_t)taken;
  }
}

static bool code_sets_frame_pointer(const uint8_t *code, size_t size) {
  static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
  static const uint8_t push_rbp_mov_rbp_rsp[] = {0x55, 0x48, 0x89, 0xe5};
  const size_t skip = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
  return size >= skip + sizeof push_rbp_mov_rbp_rsp &&
         memcmp(code + skip, push_rbp_mov_rbp_rsp, sizeof push_rbp_mov_rbp_rsp) == 0;
}

struct fpe_survey fpe_survey_function(const uint8_t *code, size_t size, uint8_t first_byte) {
  uint8_t start[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
  const size_t start_size = size < sizeof start ? size : sizeof start;
  memcpy(start, code, start_size);
  start[0] = first_byte;

  struct fpe_survey survey = {0};
  struct decoded first;
  if (!instruction_decode(start, start_size, &first))
    return survey;
  const uint8_t length = first.info.length;
  survey.has_prologue = instruction_is_prologue(&first);
  survey.movable_size = instruction_is_movable(&first) ? length : 0;
  code_sweep(start, length, 0, &survey);
  code_sweep(code + length, (size < LARGEST_SURVEY ? size : LARGEST_SURVEY) - length, 0, &survey);
  if (!code_sets_frame_pointer(start, start_size))
    survey.odd_floats = 0;
  return survey;
}

bool fpe_survey_only_floats(const uint8_t *code, size_t size) {
  struct fpe_survey survey = {0};
  if (size <= LARGEST_SURVEY)
    code_sweep(code, size, FPE_ARITHMETIC_DOUBLE, &survey);
  return survey.arithmetic == FPE_ARITHMETIC_FLOAT;
}
