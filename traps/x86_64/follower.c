#include "traps/x86_64/follower.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { RED_ZONE = 128, DIRECTION_FLAG = 1 << 10 };

void follower_stop(struct follower *follower, enum fpe_fate fate) {
  if (follower->trail->fate == FPE_FATE_PENDING)
    follower->trail->fate = fate;
}

void follower_stop_at_missing_memory(struct follower *follower) {
  follower_stop(follower, follower->overlay.page_count == FPE_OVERLAY_MAX_PAGES ? FPE_FATE_TOO_LONG
                                                                                : FPE_FATE_CRASH);
}

// Memory and the stack.

static bool register_is_marked(const struct follower *follower, ZydisRegister reg) {
  const ptrdiff_t offset = fpe_machine_locate(&follower->machine, reg, 0);
  return offset >= 0 && fpe_any_marked((const uint8_t *)&follower->marks + offset,
                                       ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8);
}

uint64_t follower_address(struct follower *follower, const struct step *step,
                          const ZydisDecodedOperand *operand) {
  if (fpe_any_marked(follower->marks.general, sizeof follower->marks.general) &&
      (register_is_marked(follower, operand->mem.base) ||
       (operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB &&
        register_is_marked(follower, operand->mem.index))))
    follower_stop(follower, FPE_FATE_ADDRESS);
  return fpe_machine_address(&follower->machine, &step->instruction, operand);
}

static void load(struct follower *follower, uint64_t address, void *bytes, void *marks,
                 size_t size) {
  if (fpe_overlay_read(&follower->overlay, address, bytes, marks, size) < size)
    follower_stop_at_missing_memory(follower);
}

// No compiler invents a store outside the frame, so the source has asked for any that we see.
void follower_store(struct follower *follower, uint64_t address, const void *bytes,
                    const void *marks, size_t size) {
  if (fpe_any_marked(marks, size)) {
    const uint64_t stack = follower->machine.registers.general[FPE_RSP];
    if (address < stack - RED_ZONE || address + size > follower->frame_end)
      follower_stop(follower, FPE_FATE_STORED);
    if (address < follower->lowest_mark)
      follower->lowest_mark = address;
  }
  const size_t marked_before = follower->overlay.marked_bytes;
  if (fpe_overlay_write(&follower->overlay, address, bytes, marks, size) < size)
    follower_stop_at_missing_memory(follower);
  follower->marks_changed |= follower->overlay.marked_bytes != marked_before;
}

static void set_general(struct follower *follower, size_t index, struct word word) {
  follower->machine.registers.general[index] = word.value;
  follower->marks_changed |= follower->marks.general[index] != word.marks;
  follower->marks.general[index] = word.marks;
}

static struct word get_general(const struct follower *follower, size_t index) {
  return (struct word){follower->machine.registers.general[index], follower->marks.general[index]};
}

static void push(struct follower *follower, struct word word) {
  follower_store(follower, follower->machine.registers.general[FPE_RSP] -= 8, &word.value,
                 &word.marks, 8);
}

static struct word pop(struct follower *follower) {
  struct word word = {0};
  load(follower, follower->machine.registers.general[FPE_RSP], &word.value, &word.marks, 8);
  follower->machine.registers.general[FPE_RSP] += 8;
  return word;
}

static size_t general_index(const ZydisDecodedOperand *operand) {
  return operand->reg.value - ZYDIS_REGISTER_RAX;
}

static bool is_whole_general(const ZydisDecodedOperand *operand) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && general_index(operand) < 16;
}

// The first operand of a jump, a call or a push.
static struct word get_operand(struct follower *follower, const struct step *step) {
  const ZydisDecodedOperand *operand = &step->instruction.operands[0];
  struct word word = {0};
  if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    word.value =
        operand->imm.value.u + (operand->imm.is_relative ? follower->machine.registers.rip : 0);
  else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
    load(follower, follower_address(follower, step, operand), &word.value, &word.marks, 8);
  else if (is_whole_general(operand))
    word = get_general(follower, general_index(operand));
  else
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  return word;
}

// Control.

void follower_jump(struct follower *follower, struct word target) {
  if (target.marks)
    follower_stop(follower, FPE_FATE_BRANCH);
  follower->machine.registers.rip = target.value;
}

static void call(struct follower *follower, struct word target) {
  push(follower, (struct word){.value = follower->machine.registers.rip});
  if (follower->depth == MAX_DEPTH)
    follower_stop(follower, FPE_FATE_TOO_LONG);
  else
    follower->return_slots[follower->depth++] = follower->machine.registers.general[FPE_RSP];
  follower_jump(follower, target);
}

static void clear_vector(const struct fpe_machine *machine, struct fpe_registers *registers,
                         int number, size_t start) {
  for (; start < FPE_VECTOR_SIZE; start += 8) {
    const ptrdiff_t offset = fpe_machine_locate(machine, ZYDIS_REGISTER_ZMM0 + number, start);
    if (offset >= 0)
      memset(fpe_registers_at(registers, offset), 0, 8);
  }
}

// By the ABI, a function that we were inside of returns values in rax, rdx, all of vector register
// 0, the low half of xmm1 and the x87 stack. It has restored the registers that it must preserve.
static void unmark_scratch_registers(struct follower *follower) {
  static const int scratch[] = {FPE_RCX, FPE_RSI, FPE_RDI, 8, 9, 10, 11};
  struct fpe_registers *marks = &follower->marks;
  for (size_t i = 0; i < sizeof scratch / sizeof *scratch; i++)
    marks->general[scratch[i]] = 0;
  marks->flags = 0;
  fpe_registers_set_word(marks, FPE_XSAVE_X87_STATUS, 0);
  for (int number = 1; number < 32; number++)
    clear_vector(&follower->machine, marks, number, number == 1 ? 8 : 0);
  const ptrdiff_t masks = fpe_machine_locate(&follower->machine, ZYDIS_REGISTER_K0, 0);
  if (masks >= 0)
    memset(fpe_registers_at(marks, masks), 0, 8 * sizeof(uint64_t));
}

static bool result_is_marked(const struct follower *follower) {
  const struct fpe_fault_site *site = follower->site;
  if (site->result_size > 8 || site->lanes->unit == FPE_UNIT_X87)
    return false; // its place is not certain, or by now we may be in the caller
  const struct fpe_registers *marks = &follower->marks;
  return fpe_any_marked(site->result_is_float ? marks->xsave + FPE_XSAVE_XMM
                                              : (const void *)marks->general,
                        site->result_size);
}

static void return_from_call(struct follower *follower) {
  const uint64_t slot = follower->machine.registers.general[FPE_RSP];
  follower_jump(follower, pop(follower));
  const bool is_outermost = !follower->depth;
  if (is_outermost ? slot + 8 < follower->frame_end
                   : follower->return_slots[--follower->depth] != slot) {
    follower_stop(follower, FPE_FATE_LEFT);
    return;
  }
  if (follower->lowest_mark < slot) {
    fpe_overlay_unmark(&follower->overlay, follower->lowest_mark, slot);
    follower->lowest_mark = slot;
    follower->marks_changed = true;
  }
  if (is_outermost && !follower->trail->was_returned && result_is_marked(follower)) {
    follower_stop(follower, FPE_FATE_RETURNED);
  } else if (is_outermost) {
    unmark_scratch_registers(follower);
    follower->trail->was_returned = follower->marks_changed = true;
  }
}

static bool is_in_libc(const struct follower *follower, uint64_t address) {
  const struct fpe_raw_module *libc = follower->site->libc;
  return libc && libc->start <= address && address < libc->end;
}

static uint64_t find_caller(struct follower *follower) {
  struct word address = {0};
  if (follower->depth)
    load(follower, follower->return_slots[follower->depth - 1], &address.value, &address.marks, 8);
  return address.value;
}

static void check_output(struct follower *follower, uint64_t start, uint64_t size) {
  for (uint64_t i = 0; i < size && follower->overlay.marked_bytes && !follower->trail->fate; i++) {
    struct word byte = {0};
    load(follower, start + i, &byte.value, &byte.marks, 1);
    if (byte.marks)
      follower_stop(follower, FPE_FATE_OUTPUT);
  }
}

// The calls that allocating, printing and exiting make are answered here; no call is ever made.
static void pretend_system_call(struct follower *follower) {
  const uint64_t *general = follower->machine.registers.general, *marks = follower->marks.general;
  if (is_in_libc(
          follower,
          follower->machine.registers.rip)) { // which keeps nothing in vector registers over a call
    memset(follower->marks.xsave + FPE_XSAVE_XMM, 0, FPE_XSAVE_SIZE - FPE_XSAVE_XMM);
    follower->marks_changed = true;
  }
  uint64_t result = 0;
  switch (general[FPE_RAX]) {
  case SYS_exit:
  case SYS_exit_group:
    follower_stop(follower, (uint32_t)marks[FPE_RDI] ? FPE_FATE_OUTPUT : FPE_FATE_GONE);
    break;
  case SYS_write:
    check_output(follower, general[FPE_RSI], result = general[FPE_RDX]);
    break;
  case SYS_mmap:
    if (!(general[10] & MAP_ANONYMOUS) || (general[10] & MAP_FIXED))
      follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    result = fpe_overlay_allocate(&follower->overlay, general[FPE_RSI]);
    break;
  case SYS_mprotect:
  case SYS_munmap:
    break;
  case SYS_fstat: // these fail, which malloc and stdio take in their stride; the program might not
  case SYS_newfstatat:
  case SYS_getrandom:
  case SYS_brk:
    if (!is_in_libc(follower, find_caller(follower)))
      follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    result = general[FPE_RAX] == SYS_brk ? 0 : -ENOSYS;
    break;
  default:
    follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    return;
  }
  if (marks[FPE_RAX] || marks[FPE_RDI] || marks[FPE_RSI] || marks[FPE_RDX])
    follower_stop(follower, FPE_FATE_OUTPUT);
  set_general(follower, FPE_RAX, (struct word){.value = result});
}

// Instructions with no single memory operand.

// One element of a string move or fill; a repeated one comes round again.
static void run_string(struct follower *follower, const struct step *step) {
  struct fpe_registers *registers = &follower->machine.registers;
  const char *name = fpe_instruction_name(&step->instruction);
  const bool moves = strncmp(name, "movs", 4) == 0;
  const bool repeats = step->instruction.info.attributes & ZYDIS_ATTRIB_HAS_REP;
  const uint64_t *marks = follower->marks.general;
  if ((!moves && strncmp(name, "stos", 4) != 0) || (registers->flags & DIRECTION_FLAG))
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  if (marks[FPE_RDI] || (moves && marks[FPE_RSI]) || (repeats && marks[FPE_RCX]))
    follower_stop(follower, FPE_FATE_ADDRESS);
  if (repeats && !registers->general[FPE_RCX])
    return;
  const size_t size = step->instruction.operands[0].size / 8;
  struct word element = get_general(follower, FPE_RAX);
  if (moves) {
    load(follower, registers->general[FPE_RSI], &element.value, &element.marks, size);
    registers->general[FPE_RSI] += size;
  }
  follower_store(follower, registers->general[FPE_RDI], &element.value, &element.marks, size);
  registers->general[FPE_RDI] += size;
  if (repeats && --registers->general[FPE_RCX])
    registers->rip = step->instruction.address;
}

// Gives an element of a vector register, and with `replacement` then sets it.
static struct word exchange_element(struct follower *follower, ZydisRegister reg, size_t index,
                                    size_t size, const struct word *replacement) {
  const ptrdiff_t offset = fpe_machine_locate(&follower->machine, reg, index * size);
  uint8_t *value = fpe_registers_at(&follower->machine.registers, offset);
  uint8_t *marks = fpe_registers_at(&follower->marks, offset);
  struct word word = {0};
  memcpy(&word.value, value, size);
  memcpy(&word.marks, marks, size);
  if (replacement) {
    memcpy(value, &replacement->value, size);
    memcpy(marks, &replacement->marks, size);
  }
  return word;
}

static void run_gather_or_scatter(struct follower *follower, const struct step *step) {
  const ZydisDecodedOperand *operands = step->instruction.operands, *memory = step->memory;
  const char *name = fpe_instruction_name(&step->instruction);
  const bool scatters = memory == operands;
  const bool has_mask_register = step->instruction.info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
  const ZydisRegister data = operands[scatters ? 2 : 0].reg.value;
  const ZydisRegister mask = operands[has_mask_register ? 1 : 2].reg.value;
  const size_t size = memory->size / 8, index_size = strstr(name, "erq") ? 8 : 4;
  const size_t count =
      step->instruction.info.avx.vector_length / 8 / (size > index_size ? size : index_size);
  const uint64_t base = follower_address(follower, step, memory);
  const struct word none = {0};
  const struct word bits = has_mask_register ? exchange_element(follower, mask, 0, 8, &none) : none;
  for (size_t i = 0; i < count; i++) {
    const struct word active =
        has_mask_register ? bits : exchange_element(follower, mask, i, size, NULL);
    const size_t bit = has_mask_register ? i : 8 * size - 1;
    const struct word index = exchange_element(follower, memory->mem.index, i, index_size, NULL);
    if ((active.marks >> bit & 1) || ((active.value >> bit & 1) && index.marks))
      follower_stop(follower, FPE_FATE_ADDRESS);
    if (!(active.value >> bit & 1))
      continue;
    const uint64_t address =
        base + (index_size == 4 ? (uint64_t)(int32_t)index.value : index.value) * memory->mem.scale;
    struct word element = exchange_element(follower, data, i, size, NULL);
    if (scatters)
      follower_store(follower, address, &element.value, &element.marks, size);
    else
      load(follower, address, &element.value, &element.marks, size);
    exchange_element(follower, data, i, size, &element);
  }
  for (int i = 0; i < 2 && !scatters; i++) {
    struct fpe_registers *cleared = i ? &follower->marks : &follower->machine.registers;
    clear_vector(&follower->machine, cleared, ZydisRegisterGetId(data), count * size);
    if (!has_mask_register)
      clear_vector(&follower->machine, cleared, ZydisRegisterGetId(mask), 0);
  }
  follower->marks_changed = true;
}

static void save_or_restore(struct follower *follower, const struct step *step, bool saves) {
  const uint64_t address = follower_address(follower, step, step->memory);
  if (follower->saved_at != (saves ? 0 : address)) {
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  } else if (saves) {
    memcpy(follower->saved.xsave, follower->machine.registers.xsave, FPE_XSAVE_SIZE);
    memcpy(follower->saved_marks.xsave, follower->marks.xsave, FPE_XSAVE_SIZE);
  } else {
    memcpy(follower->machine.registers.xsave, follower->saved.xsave, FPE_XSAVE_SIZE);
    memcpy(follower->marks.xsave, follower->saved_marks.xsave, FPE_XSAVE_SIZE);
    memset(follower->saved_marks.xsave, 0, FPE_XSAVE_SIZE);
  }
  follower->saved_at = saves ? address : 0;
}

static void zero_vectors(struct follower *follower, size_t start) {
  for (int number = 0; number < 16; number++) {
    clear_vector(&follower->machine, &follower->machine.registers, number, start);
    clear_vector(&follower->machine, &follower->marks, number, start);
  }
  follower->marks_changed = true;
}

bool follower_emulate(struct follower *follower, const struct step *step) {
  const struct fpe_instruction *instruction = &step->instruction;
  const ZydisDecodedOperand *operands = instruction->operands;
  switch (instruction->info.mnemonic) {
  case ZYDIS_MNEMONIC_JMP:
    follower_jump(follower, get_operand(follower, step));
    return true;
  case ZYDIS_MNEMONIC_CALL:
    call(follower, get_operand(follower, step));
    return true;
  case ZYDIS_MNEMONIC_RET:
    return_from_call(follower);
    return true;
  case ZYDIS_MNEMONIC_PUSH:
    push(follower, get_operand(follower, step));
    return true;
  case ZYDIS_MNEMONIC_POP:
    if (!is_whole_general(operands))
      return false;
    set_general(follower, general_index(operands), pop(follower));
    return true;
  case ZYDIS_MNEMONIC_LEAVE:
    set_general(follower, FPE_RSP, get_general(follower, FPE_RBP));
    set_general(follower, FPE_RBP, pop(follower));
    return true;
  case ZYDIS_MNEMONIC_LEA:
    if (operands[1].mem.base != ZYDIS_REGISTER_RIP || !is_whole_general(operands))
      return false;
    set_general(follower, general_index(operands),
                (struct word){.value = follower_address(follower, step, &operands[1])});
    return true;
  case ZYDIS_MNEMONIC_SYSCALL:
    pretend_system_call(follower);
    return true;
  case ZYDIS_MNEMONIC_VZEROUPPER:
  case ZYDIS_MNEMONIC_VZEROALL:
    zero_vectors(follower, instruction->info.mnemonic == ZYDIS_MNEMONIC_VZEROALL ? 0 : 16);
    return true;
  case ZYDIS_MNEMONIC_FXSAVE:
  case ZYDIS_MNEMONIC_XSAVE:
  case ZYDIS_MNEMONIC_XSAVEC:
    save_or_restore(follower, step, true);
    return true;
  case ZYDIS_MNEMONIC_FXRSTOR:
  case ZYDIS_MNEMONIC_XRSTOR:
    save_or_restore(follower, step, false);
    return true;
  case ZYDIS_MNEMONIC_ENDBR64:
  case ZYDIS_MNEMONIC_LFENCE:
  case ZYDIS_MNEMONIC_MFENCE:
  case ZYDIS_MNEMONIC_SFENCE:
  case ZYDIS_MNEMONIC_PAUSE:
  case ZYDIS_MNEMONIC_NOP:
    return true;
  default:
    break;
  }
  if (instruction->info.meta.category == ZYDIS_CATEGORY_STRINGOP)
    run_string(follower, step);
  else if (step->memory && step->memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB &&
           instruction->info.operand_count_visible == 3)
    run_gather_or_scatter(follower, step);
  else
    return instruction->info.meta.category == ZYDIS_CATEGORY_PREFETCH;
  return true;
}
