// Prints every instruction form that works on x87 or vector registers, by decoding the whole opcode
// space: its bytes, extension, register file, width of a source element, mnemonic and text.
//
// Operands are register 0, 1 and 2, mask register 1, and memory at %rdi.
#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { ON_REGISTERS = 0xc2, ON_MEMORY = 0x07 }; // the byte after the opcode

struct form {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// These change or show the unit's own state, and compute nothing.
static bool x87_is_control(const struct form *form) {
  static const char *const names[] = {"fldenv", "fldcw", "frstor", "ffree", "fincstp", "fdecstp"};
  const char *name = ZydisMnemonicGetString(form->info.mnemonic);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strstr(name, names[i]))
      return true;
  return strncmp(name, "fn", 2) == 0;
}

static const char *register_file(const struct form *form) {
  if ((form->bytes[0] & 0xf8) == 0xd8)
    return x87_is_control(form) ? NULL : "x87";
  const char *file = NULL;
  for (int i = 0; i < form->info.operand_count_visible; i++) {
    const ZydisDecodedOperand *operand = &form->operands[i];
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
      continue;
    const ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    if (class == ZYDIS_REGCLASS_MMX)
      return "mmx";
    if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM ||
        operand->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32)
      file = "vector";
  }
  // A conversion or comparison may have its only vector in memory.
  const char *name = ZydisMnemonicGetString(form->info.mnemonic);
  return file || strstr(name, "cvt") ? "vector" : NULL;
}

static unsigned source_width(const struct form *form) {
  for (int i = form->info.operand_count_visible; i-- > 0;)
    if (form->operands[i].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
      return form->operands[i].element_size;
  return 0;
}

// Whether another encoding of the same instruction has been printed.
static bool was_seen(const struct form *form, const char *text) {
  static uint64_t seen[1 << 18];
  uint64_t hash = form->info.encoding + 1;
  for (; *text; text++)
    hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
  for (int i = 0; i < form->info.operand_count_visible; i++)
    hash = (hash ^ form->operands[i].size) * 0x100000001b3;
  size_t at = hash >> 46;
  while (seen[at] && seen[at] != hash)
    at = (at + 1) % (sizeof seen / sizeof *seen);
  const bool is_known = seen[at];
  seen[at] = hash;
  return is_known;
}

static void form_print(const uint8_t *start, size_t size) {
  static ZydisDecoder decoder;
  static ZydisFormatter formatter;
  if (!decoder.stack_width) {
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  }
  // An immediate of 0x31 is a signalling or quiet comparison, a rounding, and a sum of products.
  struct form form;
  memset(form.bytes, 0x31, sizeof form.bytes);
  memcpy(form.bytes, start, size);
  char text[256];
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, form.bytes, sizeof form.bytes, &form.info,
                                           form.operands)) ||
      !register_file(&form) ||
      !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &form.info, form.operands,
                                                    form.info.operand_count_visible, text,
                                                    sizeof text, 0, NULL)) ||
      was_seen(&form, text))
    return;
  for (int i = 0; i < form.info.length; i++)
    printf("%02x", form.bytes[i]);
  printf(" %s %s %u %s %s\n", ZydisISASetGetString(form.info.meta.isa_set), register_file(&form),
         source_width(&form), ZydisMnemonicGetString(form.info.mnemonic), text);
}

static void opcodes_print(const uint8_t *prefix, size_t size) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  memcpy(bytes, prefix, size);
  for (unsigned choice = 0; choice < 2 * 256; choice++) {
    bytes[size] = (uint8_t)(choice / 2);
    bytes[size + 1] = choice % 2 ? ON_MEMORY : ON_REGISTERS;
    const bool is_escape = bytes[size - 1] == 0x0f && (bytes[size] | 2) == 0x3a;
    if (!is_escape)
      form_print(bytes, size + 2);
  }
}

static unsigned pick(unsigned *choice, unsigned count) {
  const unsigned picked = *choice % count;
  *choice /= count;
  return picked;
}

static void sse_print(void) {
  for (unsigned all = 0; all < 4 * 2 * 3; all++) {
    unsigned choice = all;
    uint8_t prefix[4], *end = prefix;
    if ((*end = (const uint8_t[]){0, 0x66, 0xf2, 0xf3}[pick(&choice, 4)]))
      end++;
    if (pick(&choice, 2))
      *end++ = 0x48;
    *end++ = 0x0f;
    if ((*end = (const uint8_t[]){0, 0x38, 0x3a}[choice]))
      end++;
    opcodes_print(prefix, (size_t)(end - prefix));
  }
}

// The second operand's field is inverted, and must be all ones where there is none.
static unsigned operands_pick(unsigned *choice) {
  const unsigned type = pick(choice, 4), is_wide = pick(choice, 2);
  return is_wide << 7 | (pick(choice, 2) ? 0xf : 0xe) << 3 | type;
}

static void avx_print(void) {
  static const uint8_t maps[][2] = {{0xc4, 1}, {0xc4, 2}, {0xc4, 3}, {0x8f, 8}, {0x8f, 9}};
  for (unsigned all = 0; all < 16 * 2 * 5; all++) {
    unsigned choice = all;
    const unsigned operands = operands_pick(&choice), length = pick(&choice, 2);
    opcodes_print((const uint8_t[]){maps[choice][0], 0xe0 | maps[choice][1],
                                    (uint8_t)(operands | length << 2)},
                  3);
  }
}

static void avx512_print(void) {
  for (unsigned all = 0; all < 16 * 3 * 2 * 3 * 7; all++) {
    unsigned choice = all;
    const unsigned operands = operands_pick(&choice), length = pick(&choice, 3);
    const unsigned broadcasts = pick(&choice, 2);
    const unsigned masking = (const uint8_t[]){0, 1, 0x81}[pick(&choice, 3)];
    opcodes_print((const uint8_t[]){0x62, (uint8_t)(0xf0 | (choice + 1)), (uint8_t)(operands | 4),
                                    (uint8_t)(masking | length << 5 | broadcasts << 4 | 8)},
                  4);
  }
}

static void x87_print(void) {
  for (unsigned first = 0xd8; first <= 0xdf; first++)
    for (unsigned second = 0; second < 256; second++) {
      const bool names_register = second >= 0xc0 && !(first == 0xd9 && second >= 0xe0);
      if (second < 0xc0 ? (second & 0xc7) == ON_MEMORY : !names_register || second % 8 == 1)
        form_print((const uint8_t[]){(uint8_t)first, (uint8_t)second}, 2);
    }
}

int main(void) {
  sse_print();
  avx_print();
  avx512_print();
  x87_print();
}
