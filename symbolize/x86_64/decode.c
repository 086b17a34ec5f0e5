#include "symbolize/x86_64/decode.h"

#include <string.h>

bool fpe_instruction_decode(struct fpe_instruction *instruction, uint64_t address,
                            const void *bytes, size_t size) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (!ZYAN_SUCCESS(
          ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->info, instruction->operands)))
    return false;
  instruction->address = address;
  memcpy(instruction->bytes, bytes, instruction->info.length);
  return true;
}

void fpe_instruction_format(const struct fpe_instruction *instruction, char *text, size_t size) {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  // With no run-time address the text is the same in every run, wherever the code was loaded.
  if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
          &formatter, &instruction->info, instruction->operands,
          instruction->info.operand_count_visible, text, size, ZYDIS_RUNTIME_ADDRESS_NONE, NULL)))
    text[0] = '\0';
}

const ZydisDecodedOperand *fpe_instruction_memory(const struct fpe_instruction *instruction) {
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN)
      return operand;
  }
  return NULL;
}

const char *fpe_instruction_name(const struct fpe_instruction *instruction) {
  const char *name = ZydisMnemonicGetString(instruction->info.mnemonic);
  return name + (name[0] == 'v');
}

uint8_t fpe_instruction_displacement_offset(const struct fpe_instruction *instruction) {
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        ZydisRegisterGetClass(operand->mem.base) == ZYDIS_REGCLASS_IP)
      return instruction->info.raw.disp.offset;
  }
  return 0;
}
