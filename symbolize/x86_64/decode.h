// One instruction, as Zydis decodes it.
#ifndef SYMBOLIZE_X86_64_DECODE_H
#define SYMBOLIZE_X86_64_DECODE_H

#include <Zydis/Zydis.h>
#include <stdbool.h>

struct fpe_instruction {
  uint64_t address;
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Copies what it needs of `bytes`. Fails if they do not start with a whole, valid instruction.
bool fpe_instruction_decode(struct fpe_instruction *instruction, uint64_t address,
                            const void *bytes, size_t size);

// In Intel syntax: "vmulps ymm2, ymm0, ymm6".
void fpe_instruction_format(const struct fpe_instruction *instruction, char *text, size_t size);

// Its first operand in memory, or NULL. The address that `lea` computes does not count.
const ZydisDecodedOperand *fpe_instruction_memory(const struct fpe_instruction *instruction);

// Its mnemonic without the "v" of the AVX forms: "mulps".
const char *fpe_instruction_name(const struct fpe_instruction *instruction);

// Where its 32-bit RIP-relative displacement starts, or 0 if it has none.
uint8_t fpe_instruction_displacement_offset(const struct fpe_instruction *instruction);

#endif
