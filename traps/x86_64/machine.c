#include "traps/x86_64/machine.h"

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

// Where a component starts, or 0 if the processor lacks it.
static size_t component_start(const struct fpe_machine *machine, int component) {
  size_t start = machine->fault->xsave_offsets[component];
  return start + component_sizes[component] <= FPE_XSAVE_SIZE ? start : 0;
}

void fpe_machine_expand(const struct fpe_machine *machine, struct fpe_registers *registers) {
  uint8_t *xsave = registers->xsave;
  if (!component_start(machine, COMPONENT_YMM))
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
    size_t start = component_start(machine, component);
    if (!start || !component_sizes[component])
      continue;
    present |= 1 << component;
    if (!(in_use & 1 << component))
      memset(xsave + start, 0, component_sizes[component]);
  }
  memset(xsave + FPE_XSAVE_HEADER, 0, 64);
  xsave[FPE_XSAVE_HEADER] = present;
}

void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context) {
  *machine = (struct fpe_machine){.fault = record->fault, .read = read, .context = context};
  struct fpe_registers *registers = &machine->registers;
  for (int i = 0; i < 16; i++)
    registers->general[i] = record->fault->gregs[order[i]];
  registers->flags = record->fault->gregs[REG_EFL];
  registers->rip = record->fault->gregs[REG_RIP];
  if (record->xsave)
    memcpy(registers->xsave, record->xsave,
           record->xsave_size < FPE_XSAVE_SIZE ? record->xsave_size : FPE_XSAVE_SIZE);
  fpe_machine_expand(machine, registers);
}

void fpe_machine_export(const struct fpe_machine *machine, const struct fpe_registers *registers,
                        uint64_t gregs[static FPE_RECORD_GREGS]) {
  memcpy(gregs, machine->fault->gregs, sizeof machine->fault->gregs);
  for (int i = 0; i < 16; i++)
    gregs[order[i]] = registers->general[i];
  gregs[REG_EFL] = registers->flags;
  gregs[REG_RIP] = registers->rip;
}

static ptrdiff_t locate_in_component(const struct fpe_machine *machine, int component,
                                     size_t offset) {
  size_t start = component_start(machine, component);
  return start ? (ptrdiff_t)(start + offset) : -1;
}

ptrdiff_t fpe_machine_locate(const struct fpe_machine *machine, ZydisRegister reg, size_t index) {
  size_t id = (uint8_t)ZydisRegisterGetId(reg);
  switch (ZydisRegisterGetClass(reg)) {
  case ZYDIS_REGCLASS_GPR8:
  case ZYDIS_REGCLASS_GPR16:
  case ZYDIS_REGCLASS_GPR32:
  case ZYDIS_REGCLASS_GPR64:
    index += reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
    id = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX;
    return (ptrdiff_t)(offsetof(struct fpe_registers, general) + 8 * id + index);
  case ZYDIS_REGCLASS_FLAGS:
    return (ptrdiff_t)(offsetof(struct fpe_registers, flags) + index);
  case ZYDIS_REGCLASS_X87:
  case ZYDIS_REGCLASS_MMX: // right while the x87 stack top is 0, as MMX code keeps it
    return (ptrdiff_t)(FPE_XSAVE_ST + 16 * id + index);
  case ZYDIS_REGCLASS_MASK:
    return locate_in_component(machine, COMPONENT_MASK, 8 * id + index);
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
    if (id >= 16)
      return locate_in_component(machine, COMPONENT_HIGH, 64 * (id - 16) + index);
    if (index >= 32)
      return locate_in_component(machine, COMPONENT_ZMM, 32 * id + index - 32);
    if (index >= 16)
      return locate_in_component(machine, COMPONENT_YMM, 16 * id + index - 16);
    return (ptrdiff_t)(FPE_XSAVE_XMM + 16 * id + index);
  default:
    return -1;
  }
}

ptrdiff_t fpe_machine_locate_operand(const struct fpe_machine *machine,
                                     const ZydisDecodedOperand *operand, size_t index) {
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
    return (ptrdiff_t)(offsetof(struct fpe_registers, operand) + index);
  return fpe_machine_locate(machine, operand->reg.value, index);
}

uint64_t fpe_machine_value(const struct fpe_machine *machine, ZydisRegister reg) {
  uint64_t value = 0;
  ptrdiff_t offset = fpe_machine_locate(machine, reg, 0);
  size_t size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
  if (offset >= 0)
    memcpy(&value, (const uint8_t *)&machine->registers + offset, size < 8 ? size : 8);
  return value;
}

uint64_t fpe_machine_address(const struct fpe_machine *machine,
                             const struct fpe_instruction *instruction,
                             const ZydisDecodedOperand *operand) {
  const ZydisDecodedOperandMem *memory = &operand->mem;
  uint64_t address = memory->disp.value;
  if (ZydisRegisterGetClass(memory->base) == ZYDIS_REGCLASS_IP)
    address += instruction->address + instruction->info.length;
  else
    address += fpe_machine_value(machine, memory->base);
  if (memory->type != ZYDIS_MEMOP_TYPE_VSIB)
    address += fpe_machine_value(machine, memory->index) * memory->scale;
  if (instruction->info.address_width == 32)
    address = (uint32_t)address;
  return memory->segment == ZYDIS_REGISTER_FS ? address + machine->fault->fs_base : address;
}
