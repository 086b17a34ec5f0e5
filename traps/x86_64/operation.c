#include "traps/x86_64/operation.h"

#include <string.h>

static void apply_meaning(const struct fpe_meaning *meaning, struct fpe_operation *operation) {
  operation->phrases[0] = meaning->phrase;
  operation->phrases[1] = meaning->odd_phrase ? meaning->odd_phrase : meaning->phrase;
  operation->family = meaning->family;
  operation->shape = meaning->shape;
  operation->source_count = meaning->source_count;
  operation->is_conversion = meaning->converts;
}

// Reads a type such as "ps" or "sd".
static bool parse_format(const char *type, enum fpe_format *format) {
  const char *letters = "hsd"; // in the order of enum fpe_format
  if ((type[0] != 'p' && type[0] != 's') || !type[1] || !strchr(letters, type[1]))
    return false;
  *format = (enum fpe_format)(strchr(letters, type[1]) - letters);
  return true;
}

// Reads what follows the "2" of a conversion: "ps", "dq", "uqq", "si".
static void parse_result(const char *type, const ZydisDecodedOperand *destination,
                         struct fpe_operation *operation) {
  if (parse_format(type, &operation->result_format)) {
    operation->result_size = fpe_format_size(operation->result_format);
    return;
  }
  operation->result_format = FPE_INTEGER;
  operation->is_unsigned = type[0] == 'u';
  char first = type[operation->is_unsigned];
  operation->result_size = first == 's'   ? destination->size / 8
                           : first == 'q' ? 8
                           : first == 'w' ? 2
                                          : 4;
}

static int count_packed_lanes(const struct fpe_instruction *instruction,
                              const struct fpe_operation *operation) {
  size_t size = fpe_format_size(operation->format);
  size_t widest = size > operation->result_size ? size : operation->result_size;
  if (instruction->info.mnemonic == ZYDIS_MNEMONIC_CVTPS2PI ||
      instruction->info.mnemonic == ZYDIS_MNEMONIC_CVTTPS2PI)
    return 2;
  size_t bits = instruction->info.avx.vector_length ? instruction->info.avx.vector_length : 128;
  return (int)(bits / 8 / widest);
}

static bool find_vector(const struct fpe_instruction *instruction,
                        struct fpe_operation *operation) {
  const char *name = fpe_instruction_name(instruction);
  const struct fpe_meaning meaning = fpe_meaning_of(instruction->info.mnemonic);
  const bool converts = meaning.converts;
  const char *end = converts ? strchr(name, '2') : name + strlen(name);
  if (!meaning.phrase || end - name < 4 || !parse_format(end - 2, &operation->format))
    return false;
  const char *type = end - 2;
  const bool has_order = name[0] == 'f' && type - name > 3 && strspn(type - 3, "123") == 3;
  apply_meaning(&meaning, operation);
  parse_result(converts ? end + 1 : type, &instruction->operands[0], operation);
  operation->lane_count = type[0] == 's' ? 1 : count_packed_lanes(instruction, operation);

  // The sources are the last operands, but for the mask and an immediate.
  const ZydisDecodedOperand *data[ZYDIS_MAX_OPERAND_COUNT_VISIBLE];
  int count = 0;
  for (int i = 0; i < instruction->info.operand_count_visible; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        operand->encoding != ZYDIS_OPERAND_ENCODING_MASK)
      data[count++] = operand;
  }
  if (count < operation->source_count)
    return false;
  for (int i = 0; i < operation->source_count; i++)
    operation->sources[i] =
        *data[count - operation->source_count + (has_order ? type[i - 3] - '1' : i)];
  return true;
}

static ZydisDecodedOperand stack_operand(ZydisRegister reg) {
  return (ZydisDecodedOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .size = 80, .reg.value = reg};
}

static bool find_x87(const struct fpe_instruction *instruction, struct fpe_operation *operation) {
  const char *name = fpe_instruction_name(instruction);
  const bool is_integer = name[1] == 'i';
  const struct fpe_meaning meaning = fpe_meaning_of(instruction->info.mnemonic);
  const bool loads = meaning.converts && name[1 + is_integer] == 'l';
  const bool stores = meaning.converts && !loads;
  if (!meaning.phrase)
    return false;
  apply_meaning(&meaning, operation);
  operation->lane_count = 1;
  operation->format = operation->result_format = FPE_EXTENDED;
  operation->result_size = fpe_format_size(FPE_EXTENDED);
  const ZydisDecodedOperand *operands = instruction->operands;
  const int visible = instruction->info.operand_count_visible;
  operation->sources[0] = visible == 2 || loads ? operands[0] : stack_operand(ZYDIS_REGISTER_ST0);
  operation->sources[1] = visible ? operands[visible - 1] : stack_operand(ZYDIS_REGISTER_ST1);
  if (stores) {
    operation->result_size = operands[0].size / 8;
    operation->result_format =
        is_integer ? FPE_INTEGER : fpe_format_of_size(operation->result_size);
  }
  return true;
}

bool fpe_operation_find(const struct fpe_instruction *instruction,
                        struct fpe_operation *operation) {
  *operation = (struct fpe_operation){0};
  return instruction->info.meta.category == ZYDIS_CATEGORY_X87_ALU
             ? find_x87(instruction, operation)
             : find_vector(instruction, operation);
}

ZydisRegister fpe_operation_x87_result(const struct fpe_instruction *instruction) {
  const ZydisRegister destination = instruction->operands[0].reg.value;
  if (instruction->info.operand_count_visible < 2 || destination == ZYDIS_REGISTER_ST0)
    return ZYDIS_REGISTER_ST0;
  const char *name = fpe_instruction_name(instruction);
  return name[strlen(name) - 1] == 'p' ? destination - 1 : destination;
}

const char *fpe_operation_result_name(const struct fpe_operation *operation) {
  if (operation->result_format != FPE_INTEGER)
    return fpe_format_name(operation->result_format);
  const bool is_unsigned = operation->is_unsigned;
  switch (operation->result_size) {
  case 1:
    return is_unsigned ? "an unsigned 8-bit integer" : "an 8-bit integer";
  case 2:
    return is_unsigned ? "an unsigned 16-bit integer" : "a 16-bit integer";
  case 4:
    return is_unsigned ? "an unsigned int" : "an int";
  default:
    return is_unsigned ? "an unsigned 64-bit integer" : "a 64-bit integer";
  }
}
