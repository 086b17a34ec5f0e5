// A copy of a thread's registers. Async-signal-safe; nothing here fails or allocates.
#ifndef COMMON_X86_64_REGISTERS_H
#define COMMON_X86_64_REGISTERS_H

#include "common/record.h"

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

enum { FPE_MXCSR_FLAGS = 0x3f, FPE_MXCSR_MASK_SHIFT = 7 };

// All that one instruction reads and writes, so that an offset names any part of it.
struct fpe_registers {
  _Alignas(64) uint8_t xsave[FPE_XSAVE_SIZE]; // components in their initial state are spelled out
  uint8_t operand[FPE_VECTOR_SIZE];           // a copy of the memory operand
  uint64_t general[16];                       // rax rcx rdx rbx rsp rbp rsi rdi r8-r15
  uint64_t flags;
  uint64_t rip;
  uint64_t host_stack, host_mxcsr; // where an fpe_code keeps its caller's
};

enum { FPE_RAX, FPE_RCX, FPE_RDX, FPE_RBX, FPE_RSP, FPE_RBP, FPE_RSI, FPE_RDI };

// Runs one instruction on `registers`: see traps/x86_64/execute.h.
typedef void fpe_code(struct fpe_registers *registers);

// `fault` gives the general registers, and the layout of `xsave`, which may be NULL.
void fpe_registers_load(struct fpe_registers *registers, const struct fpe_raw_fault *fault,
                        const void *xsave, size_t xsave_size);

// The other way: overwrites those of a signal frame's general registers that the copy has.
void fpe_registers_export(const struct fpe_registers *registers,
                          uint64_t gregs[static FPE_RECORD_GREGS]);

// Where a byte of a vector register, or a mask register, lies; -1 if the processor lacks it.
ptrdiff_t fpe_registers_locate_vector(const struct fpe_raw_fault *fault, size_t number,
                                      size_t byte);
ptrdiff_t fpe_registers_locate_mask(const struct fpe_raw_fault *fault, size_t number);

// Masks every floating-point exception, and drops a pending x87 one.
void fpe_registers_mask_exceptions(struct fpe_registers *registers);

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
