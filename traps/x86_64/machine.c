#include "traps/x86_64/machine.h"

#include <string.h>
#include <sys/ucontext.h>

void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context) {
  *machine = (struct fpe_machine){.fault = record->fault, .read = read, .context = context};
  fpe_registers_load(&machine->registers, record->fault, record->xsave, record->xsave_size);
}

const char *fpe_record_register(const struct fpe_record *record, size_t number, uint64_t *value) {
  static const char *const names[] = {"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
                                      "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", NULL};
  *value = record->fault->gregs[number];
  return names[number];
}

uint64_t fpe_record_stack_pointer(const struct fpe_record *record) {
  return record->frame_count ? record->frames[0].registers[7] : 0; // by DWARF's numbering
}

void fpe_record_vectors(const struct fpe_record *record, uint8_t (*vectors)[FPE_VECTOR_SIZE],
                        size_t count) {
  struct fpe_registers registers;
  fpe_registers_load(&registers, record->fault, record->xsave, record->xsave_size);
  for (size_t i = 0; i < count; i++)
    for (size_t byte = 0; byte < FPE_VECTOR_SIZE; byte += 16) {
      const ptrdiff_t at = fpe_registers_locate_vector(record->fault, i, byte);
      if (at >= 0)
        memcpy(vectors[i] + byte, registers.xsave + at, 16);
    }
}

enum fpe_access fpe_fault_access(const struct fpe_raw_fault *fault) {
  enum { PAGE_FAULT = 14, WAS_WRITE = 2, WAS_FETCH = 16 };
  return fault->gregs[REG_TRAPNO] != PAGE_FAULT ? FPE_ACCESS_MALFORMED
         : fault->gregs[REG_ERR] & WAS_FETCH    ? FPE_ACCESS_JUMP
         : fault->gregs[REG_ERR] & WAS_WRITE    ? FPE_ACCESS_WRITE
                                                : FPE_ACCESS_READ;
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
  case ZYDIS_REGCLASS_MASK: {
    const ptrdiff_t start = fpe_registers_locate_mask(machine->fault, id);
    return start < 0 ? -1 : start + (ptrdiff_t)index;
  }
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
