#include "traps/x86_64/operation.h"

#include <string.h>

#define COMPARISON "comparison of A with B"

struct row {
  const char *stem;
  const char *phrase;
  enum fpe_family family;
  enum fpe_shape shape;
  const char *odd_phrase;
};

// Mnemonics without the "v", the operand order of FMA ("213") and the type ("ps").
static const struct row vector_rows[] = {
    {.stem = "add", "A + B"},
    {.stem = "sub", "A - B"},
    {.stem = "mul", "A * B"},
    {.stem = "div", "A / B", FPE_FAMILY_DIVISION},
    {.stem = "sqrt", "square root of A", FPE_FAMILY_ROOT},
    {.stem = "min", "minimum of A and B", FPE_FAMILY_COMPARISON},
    {.stem = "max", "maximum of A and B", FPE_FAMILY_COMPARISON},
    {.stem = "range", "minimum or maximum of A and B", FPE_FAMILY_COMPARISON},
    {.stem = "cmp", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "comi", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "ucomi", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "round", "rounding of A"},
    {.stem = "rndscale", "rounding of A"},
    {.stem = "reduce", "fraction of A"},
    {.stem = "frcz", "fraction of A"},
    {.stem = "getexp", "exponent of A"},
    {.stem = "getmant", "significand of A"},
    {.stem = "scalef", "A * 2^B"},
    {.stem = "exp2", "2^A"},
    {.stem = "rcp28", "1 / A", FPE_FAMILY_DIVISION},
    {.stem = "rsqrt28", "1 / square root of A", FPE_FAMILY_ROOT},
    {.stem = "fmadd", "A * B + C"},
    {.stem = "fmsub", "A * B - C"},
    {.stem = "fnmadd", "-(A * B) + C"},
    {.stem = "fnmsub", "-(A * B) - C"},
    {.stem = "addsub", "A - B", .shape = FPE_SHAPE_ALTERNATING, "A + B"},
    {.stem = "fmaddsub", "A * B - C", .shape = FPE_SHAPE_ALTERNATING, "A * B + C"},
    {.stem = "fmsubadd", "A * B + C", .shape = FPE_SHAPE_ALTERNATING, "A * B - C"},
    {.stem = "hadd", "A + B", .shape = FPE_SHAPE_HORIZONTAL},
    {.stem = "hsub", "A - B", .shape = FPE_SHAPE_HORIZONTAL},
    {.stem = "dp", "A * B", .shape = FPE_SHAPE_DOT_PRODUCT},
    {.stem = NULL},
};

// Mnemonics without the "f" or "fi", and without the "p" of the forms that pop. A is the
// destination of a form with two registers, and otherwise the top of the stack.
static const struct row x87_rows[] = {
    {.stem = "add", "A + B"},
    {.stem = "sub", "A - B"},
    {.stem = "subr", "B - A"},
    {.stem = "mul", "A * B"},
    {.stem = "div", "A / B", FPE_FAMILY_DIVISION},
    {.stem = "divr", "B / A", FPE_FAMILY_DIVISION},
    {.stem = "sqrt", "square root of A", FPE_FAMILY_ROOT},
    {.stem = "com", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "comi", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "ucom", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "ucomi", COMPARISON, FPE_FAMILY_COMPARISON},
    {.stem = "tst", "comparison of A with 0", FPE_FAMILY_COMPARISON},
    {.stem = "prem", "remainder of A / B"},
    {.stem = "prem1", "remainder of A / B"},
    {.stem = "rndint", "rounding of A"},
    {.stem = "scale", "A * 2^B"},
    {.stem = "xtract", "exponent of A"},
    {.stem = "2xm1", "2^A - 1"},
    {.stem = "yl2x", "B * log2(A)"},
    {.stem = "yl2xp1", "B * log2(1 + A)"},
    {.stem = "sin", "sine of A"},
    {.stem = "cos", "cosine of A"},
    {.stem = "sincos", "sine and cosine of A"},
    {.stem = "ptan", "tangent of A"},
    {.stem = "patan", "arc tangent of B / A"},
    {.stem = NULL},
};

static const struct row conversion_row = {.phrase = "conversion of A"};

static const struct row *find_row(const struct row *rows, const char *stem, size_t length) {
  for (const struct row *row = rows; row->stem; row++)
    if (strlen(row->stem) == length && memcmp(row->stem, stem, length) == 0)
      return row;
  return NULL;
}

static void apply_row(const struct row *row, struct fpe_operation *operation) {
  operation->phrases[0] = row->phrase;
  operation->phrases[1] = row->odd_phrase ? row->odd_phrase : row->phrase;
  operation->family = row->family;
  operation->shape = row->shape;
  operation->source_count = strchr(row->phrase, 'C') ? 3 : strchr(row->phrase, 'B') ? 2 : 1;
  operation->is_conversion = row == &conversion_row;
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
  const bool converts = strncmp(name, "cvt", 3) == 0;
  const char *end = converts ? strchr(name, '2') : name + strlen(name);
  if (!end || end - name < 4 || !parse_format(end - 2, &operation->format))
    return false;
  const char *type = end - 2;
  const bool has_order = name[0] == 'f' && type - name > 3 && strspn(type - 3, "123") == 3;
  const struct row *row =
      converts ? &conversion_row : find_row(vector_rows, name, type - name - (has_order ? 3 : 0));
  if (!row)
    return false;
  apply_row(row, operation);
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
  const char *stem = name + 1 + is_integer;
  size_t length = strlen(stem);
  while (length && stem[length - 1] == 'p')
    length--;
  const bool loads = strcmp(stem, "ld") == 0;
  const bool stores = strncmp(stem, "stt", length) == 0 && length >= 2;
  const struct row *row = loads || stores ? &conversion_row : find_row(x87_rows, stem, length);
  if (!row)
    return false;
  apply_row(row, operation);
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
