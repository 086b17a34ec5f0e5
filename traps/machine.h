// The registers of a stopped thread, and the way to its memory.
#ifndef TRAPS_MACHINE_H
#define TRAPS_MACHINE_H

#include "libfpe/record.h"

#include <Zydis/Zydis.h>

enum {
  FPE_XSAVE_SIZE = 2688, // through the last AVX-512 component, on the processors that need most
  FPE_VECTOR_SIZE = 64,
};

// Places in the XSAVE area that are the same on every processor.
enum {
  FPE_XSAVE_X87_CONTROL = 0,
  FPE_XSAVE_X87_STATUS = 2,
  FPE_XSAVE_X87_TAGS = 4,
  FPE_XSAVE_X87_OPERAND = 16,
  FPE_XSAVE_MXCSR = 24,
  FPE_XSAVE_ST = 32,
  FPE_XSAVE_XMM = 160,
  FPE_XSAVE_XMM_END = 416,
  FPE_XSAVE_HEADER = 512,
};

struct fpe_registers {
  _Alignas(64) uint8_t xsave[FPE_XSAVE_SIZE]; // components in their initial state are spelled out
  uint64_t general[16];                       // rax rcx rdx rbx rsp rbp rsi rdi r8-r15
  uint64_t flags;
  uint64_t rip;
};

enum { FPE_RAX, FPE_RCX, FPE_RDX, FPE_RBX, FPE_RSP, FPE_RBP, FPE_RSI, FPE_RDI };

// Returns how many leading bytes were readable.
typedef size_t fpe_read_function(void *context, uint64_t address, void *buffer, size_t size);

struct fpe_machine {
  struct fpe_registers registers;
  const struct fpe_raw_fault *fault;
  fpe_read_function *read;
  void *context;
};

struct fpe_instruction {
  uint64_t address;
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// `record` must outlive `machine`.
void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context);

// Spells out the components that the XSAVE header marks as being in their initial state.
void fpe_machine_expand(const struct fpe_machine *machine, struct fpe_registers *registers);

// Where byte `index` of a general, flags, vector, mask or x87 register lies in `registers`, as an
// offset from its start. Gives -1 for any other register, and for a part that the processor lacks.
ptrdiff_t fpe_machine_locate(const struct fpe_machine *machine, ZydisRegister reg, size_t index);

// Copies the first `size` bytes of a register; what the processor lacks reads as zero.
void fpe_machine_get(const struct fpe_machine *machine, ZydisRegister reg, void *bytes,
                     size_t size);

// A register of up to 64 bits, zero-extended.
uint64_t fpe_machine_value(const struct fpe_machine *machine, ZydisRegister reg);

// The address of a memory operand, without the vector index of a gather or scatter.
uint64_t fpe_machine_address(const struct fpe_machine *machine,
                             const struct fpe_instruction *instruction,
                             const ZydisDecodedOperand *operand);

bool fpe_instruction_decode(struct fpe_instruction *instruction, uint64_t address,
                            const void *bytes, size_t size);

// In Intel syntax: "vmulps ymm2, ymm0, ymm6".
void fpe_instruction_format(const struct fpe_instruction *instruction, char *text, size_t size);

// Where its 32-bit RIP-relative displacement starts, or 0 if it has none.
uint8_t fpe_instruction_displacement_offset(const struct fpe_instruction *instruction);

#endif
