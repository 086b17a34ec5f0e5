#include "traps/x86_64/machine.h"

#include <string.h>

void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context) {
  *machine = (struct fpe_machine){.fault = record->fault, .read = read, .context = context};
  fpe_registers_load(&machine->registers, record->fault, record->xsave, record->xsave_size);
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
    return fpe_registers_locate_mask(machine->fault, id) < 0
               ? -1
               : fpe_registers_locate_mask(machine->fault, id) + (ptrdiff_t)index;
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
    return fpe_registers_locate_vector(machine->fault, id, index);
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
