#include "common/x86_64/registers.h"

#include <string.h>
#include <sys/ucontext.h>

enum {
  COMPONENT_X87,
  COMPONENT_SSE,
  COMPONENT_YMM,
  COMPONENT_MASK = 5,
  COMPONENT_ZMM,
  COMPONENT_HIGH
};

static const uint32_t component_sizes[8] = {
    [COMPONENT_YMM] = 256, [COMPONENT_MASK] = 64, [COMPONENT_ZMM] = 512, [COMPONENT_HIGH] = 1024};

// The place in a gregset_t of each general register.
static const int order[16] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                              REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                              REG_R12, REG_R13, REG_R14, REG_R15};

static ptrdiff_t locate(const struct fpe_raw_fault *fault, int component, size_t offset) {
  const size_t start = fault->xsave_offsets[component];
  return start && start + component_sizes[component] <= FPE_XSAVE_SIZE ? (ptrdiff_t)(start + offset)
                                                                       : -1;
}

ptrdiff_t fpe_registers_locate_vector(const struct fpe_raw_fault *fault, size_t number,
                                      size_t byte) {
  if (number >= 16)
    return locate(fault, COMPONENT_HIGH, 64 * (number - 16) + byte);
  if (byte >= 32)
    return locate(fault, COMPONENT_ZMM, 32 * number + byte - 32);
  if (byte >= 16)
    return locate(fault, COMPONENT_YMM, 16 * number + byte - 16);
  return (ptrdiff_t)(FPE_XSAVE_XMM + 16 * number + byte);
}

ptrdiff_t fpe_registers_locate_mask(const struct fpe_raw_fault *fault, size_t number) {
  return locate(fault, COMPONENT_MASK, 8 * number);
}

// Spells out the components that the XSAVE header marks as being in their initial state.
static void expand(const struct fpe_raw_fault *fault, uint8_t *xsave) {
  if (locate(fault, COMPONENT_YMM, 0) < 0)
    return; // an FXSAVE area, which has no header
  uint8_t in_use = xsave[FPE_XSAVE_HEADER];
  if (!(in_use & 1 << COMPONENT_X87)) {
    const uint16_t control = 0x37f;
    memset(xsave, 0, FPE_XSAVE_MXCSR);
    memset(xsave + FPE_XSAVE_ST, 0, FPE_XSAVE_XMM - FPE_XSAVE_ST);
    memcpy(xsave + FPE_XSAVE_X87_CONTROL, &control, sizeof control);
  }
  if (!(in_use & 1 << COMPONENT_SSE))
    memset(xsave + FPE_XSAVE_XMM, 0, FPE_XSAVE_XMM_END - FPE_XSAVE_XMM);
  uint8_t present = 1 << COMPONENT_X87 | 1 << COMPONENT_SSE;
  for (int component = COMPONENT_YMM; component <= COMPONENT_HIGH; component++) {
    const ptrdiff_t start = locate(fault, component, 0);
    if (start < 0 || !component_sizes[component])
      continue;
    present |= 1 << component;
    if (!(in_use & 1 << component))
      memset(xsave + start, 0, component_sizes[component]);
  }
  memset(xsave + FPE_XSAVE_HEADER, 0, 64);
  xsave[FPE_XSAVE_HEADER] = present;
}

void fpe_registers_load(struct fpe_registers *registers, const struct fpe_raw_fault *fault,
                        const void *xsave, size_t xsave_size) {
  const size_t size = !xsave ? 0 : xsave_size < FPE_XSAVE_SIZE ? xsave_size : FPE_XSAVE_SIZE;
  if (size)
    memcpy(registers->xsave, xsave, size);
  memset(fpe_registers_at(registers, (ptrdiff_t)size), 0, sizeof *registers - size);
  for (int i = 0; i < 16; i++)
    registers->general[i] = fault->gregs[order[i]];
  registers->flags = fault->gregs[REG_EFL];
  registers->rip = fault->gregs[REG_RIP];
  expand(fault, registers->xsave);
}

void fpe_registers_export(const struct fpe_registers *registers,
                          uint64_t gregs[static FPE_RECORD_GREGS]) {
  for (int i = 0; i < 16; i++)
    gregs[order[i]] = registers->general[i];
  gregs[REG_EFL] = registers->flags;
  gregs[REG_RIP] = registers->rip;
}

void fpe_registers_mask_exceptions(struct fpe_registers *registers) {
  enum { X87_MASKS = 0x3f, X87_PENDING = 0x8080 };
  fpe_registers_set_word(registers, FPE_XSAVE_MXCSR,
                         fpe_registers_word(registers, FPE_XSAVE_MXCSR) |
                             FPE_MXCSR_FLAGS << FPE_MXCSR_MASK_SHIFT);
  registers->xsave[FPE_XSAVE_X87_CONTROL] |= X87_MASKS;
  fpe_registers_set_word(registers, FPE_XSAVE_X87_STATUS,
                         fpe_registers_word(registers, FPE_XSAVE_X87_STATUS) & ~X87_PENDING);
}
