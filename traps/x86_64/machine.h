// The registers of a stopped thread, and the way to its memory.
#ifndef TRAPS_X86_64_MACHINE_H
#define TRAPS_X86_64_MACHINE_H

#include "common/record.h"
#include "symbolize/x86_64/decode.h"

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

// All that one instruction reads and writes, so that an offset names any part of it.
struct fpe_registers {
  _Alignas(64) uint8_t xsave[FPE_XSAVE_SIZE]; // components in their initial state are spelled out
  uint8_t operand[FPE_VECTOR_SIZE];           // a copy of the memory operand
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

// `record` must outlive `machine`.
void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context);

// The other way: the general registers as a signal frame has them.
void fpe_machine_export(const struct fpe_machine *machine, const struct fpe_registers *registers,
                        uint64_t gregs[static FPE_RECORD_GREGS]);

// Spells out the components that the XSAVE header marks as being in their initial state.
void fpe_machine_expand(const struct fpe_machine *machine, struct fpe_registers *registers);

// Whether the thread stopped after the faulting instruction, as with a trap of the x87.
static inline bool fpe_machine_is_past_fault(const struct fpe_machine *stopped) {
  return stopped->registers.rip != stopped->fault->pc;
}

// Where byte `index` of a general, flags, vector, mask or x87 register lies in `registers`, as an
// offset from its start. Gives -1 for any other register, and for a part that the processor lacks.
ptrdiff_t fpe_machine_locate(const struct fpe_machine *machine, ZydisRegister reg, size_t index);

// The same for an operand in a register or in memory.
ptrdiff_t fpe_machine_locate_operand(const struct fpe_machine *machine,
                                     const ZydisDecodedOperand *operand, size_t index);

// A general or mask register, zero-extended; 0 for ZYDIS_REGISTER_NONE.
uint64_t fpe_machine_value(const struct fpe_machine *machine, ZydisRegister reg);

// The address of a memory operand, without the vector index of a gather or scatter.
uint64_t fpe_machine_address(const struct fpe_machine *machine,
                             const struct fpe_instruction *instruction,
                             const ZydisDecodedOperand *operand);

static inline uint8_t *fpe_registers_at(struct fpe_registers *registers, ptrdiff_t offset) {
  return (uint8_t *)registers + offset;
}

// The 16 bits at one of the FPE_XSAVE_ places: a control or status word, or all of MXCSR in use.
static inline uint16_t fpe_registers_word(const struct fpe_registers *registers, size_t place) {
  return (uint16_t)(registers->xsave[place] | registers->xsave[place + 1] << 8);
}

static inline void fpe_registers_set_word(struct fpe_registers *registers, size_t place,
                                          unsigned word) {
  registers->xsave[place] = (uint8_t)word;
  registers->xsave[place + 1] = (uint8_t)(word >> 8);
}

#endif
