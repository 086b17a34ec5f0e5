#include "traps/x86_64/trace/history.h"

#include "symbolize/module.h"
#include "symbolize/x86_64/calls.h"
#include "traps/x86_64/trace/graph.h"

enum { MAX_DEEDS = 600, MAX_CALLEE_DEEDS = 200, MAX_GAP_INSTRUCTIONS = 20000 };

// rbx, rsp, rbp and r12 to r15.
static const uint64_t KEPT_BY_CALLS = 0xf038;

typedef struct reader {
  const activation *call;
  arena *memory;
  struct fpe_graph graph;
  int *gap_of; // for each node, the end of the last gap that it was found in
  int gap_budget;
} reader;

int fpe_slot_of(ZydisRegister reg) {
  switch (ZydisRegisterGetClass(reg)) {
  case ZYDIS_REGCLASS_GPR8:
  case ZYDIS_REGCLASS_GPR16:
  case ZYDIS_REGCLASS_GPR32:
  case ZYDIS_REGCLASS_GPR64:
    return (int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) -
           ZYDIS_REGISTER_RAX;
  case ZYDIS_REGCLASS_XMM:
  case ZYDIS_REGCLASS_YMM:
  case ZYDIS_REGCLASS_ZMM:
    return FPE_SLOT_VECTOR + ZydisRegisterGetId(reg);
  case ZYDIS_REGCLASS_MASK:
    return FPE_SLOT_MASK + ZydisRegisterGetId(reg);
  case ZYDIS_REGCLASS_X87:
  case ZYDIS_REGCLASS_MMX:
    return FPE_SLOT_X87;
  default:
    return FPE_SLOT_NONE;
  }
}

int fpe_slot_dwarf_number(int slot) {
  static const int first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
  enum { XMM0 = 17, XMM16 = 67 };
  if (slot < FPE_SLOT_VECTOR)
    return slot < 8 ? first_eight[slot] : slot;
  const int vector = slot - FPE_SLOT_VECTOR;
  return slot >= FPE_SLOT_MASK ? -1 : vector < 16 ? XMM0 + vector : XMM16 + vector - 16;
}

static bool decode(const reader *from, uint64_t address, struct fpe_instruction *instruction) {
  size_t size;
  const uint8_t *bytes = module_read_code(from->call->code, address - from->call->bias, &size);
  return bytes && fpe_instruction_decode(instruction, address, bytes, size);
}

static bool adds_to_its_target(const struct fpe_instruction *instruction) {
  const ZydisDecodedOperand *operands = instruction->operands;
  const ZydisMnemonic mnemonic = instruction->info.mnemonic;
  if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER || operands[0].size != 64)
    return false;
  if (mnemonic == ZYDIS_MNEMONIC_LEA)
    return operands[1].mem.base == operands[0].reg.value;
  return mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB ||
         mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC;
}

// Those that change more than their operands say.
static bool is_opaque(const ZydisDecodedInstruction *info) {
  const ZydisInstructionCategory category = info->meta.category;
  return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_SYSCALL ||
         category == ZYDIS_CATEGORY_INTERRUPT || category == ZYDIS_CATEGORY_XSAVE ||
         category == ZYDIS_CATEGORY_XSAVEOPT || info->mnemonic == ZYDIS_MNEMONIC_VZEROALL ||
         info->mnemonic == ZYDIS_MNEMONIC_FXRSTOR || info->mnemonic == ZYDIS_MNEMONIC_FXRSTOR64;
}

// As part of a gap, an instruction's stores are to places unknown.
static struct fpe_deed describe(const struct fpe_instruction *instruction, bool is_in_gap) {
  const ZydisDecodedInstruction *info = &instruction->info;
  if (is_opaque(info))
    return (struct fpe_deed){NULL, ~KEPT_BY_CALLS, ~KEPT_BY_CALLS, .may_store_anywhere = true};
  struct fpe_deed deed = {.instruction = instruction};
  if (info->meta.isa_ext == ZYDIS_ISA_EXT_X87 || info->meta.category == ZYDIS_CATEGORY_X87_ALU)
    deed.writes = FPE_SLOT_BIT(FPE_SLOT_X87);
  for (int i = 0; i < info->operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
      continue;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
      deed.writes |= FPE_SLOT_BIT(fpe_slot_of(operand->reg.value));
    else if (is_in_gap || operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB ||
             info->meta.category == ZYDIS_CATEGORY_STRINGOP)
      deed.may_store_anywhere = true;
  }
  deed.replaces = adds_to_its_target(instruction) ? 0 : deed.writes;
  return deed;
}

// Appends a call and all that it runs, if that is one straight line.
static bool add_callee(reader *from, const struct fpe_instruction *call, fpe_history *deeds) {
  callee target;
  if (!call_find_before(from->call->code, call->address + call->info.length - from->call->bias,
                        &target) ||
      (target.import && !module_find_export(from->call->code, target.import, &target.address)) ||
      !target.address)
    return false;
  *LIST_ADD(from->memory, *deeds) = (struct fpe_deed){call, .writes = FPE_SLOT_BIT(FPE_SLOT_RSP)};
  for (uint64_t address = target.address + from->call->bias; deeds->count < MAX_CALLEE_DEEDS;) {
    struct fpe_instruction *next = ARENA_NEW(from->memory, struct fpe_instruction, 1);
    if (!decode(from, address, next) || next->info.meta.category == ZYDIS_CATEGORY_COND_BR ||
        next->info.meta.category == ZYDIS_CATEGORY_UNCOND_BR)
      return false;
    if (next->info.meta.category != ZYDIS_CATEGORY_CALL)
      *LIST_ADD(from->memory, *deeds) = describe(next, false);
    else if (!add_callee(from, next, deeds))
      return false;
    if (next->info.meta.category == ZYDIS_CATEGORY_RET)
      return true;
    address += next->info.length;
  }
  return false;
}

static bool add_instruction(reader *from, int node, bool has_run, fpe_history *newest_first) {
  struct fpe_instruction *instruction = ARENA_NEW(from->memory, struct fpe_instruction, 1);
  fpe_history deeds = {0};
  if (!decode(from, from->graph.nodes.items[node].address, instruction))
    return false;
  if (has_run && instruction->info.meta.category == ZYDIS_CATEGORY_CALL &&
      add_callee(from, instruction, &deeds))
    while (deeds.count > 0)
      *LIST_ADD(from->memory, *newest_first) = deeds.items[--deeds.count];
  else
    *LIST_ADD(from->memory, *newest_first) =
        has_run ? describe(instruction, false) : (struct fpe_deed){.instruction = instruction};
  return true;
}

// Sums up all that can run after the last run of `start` and before `end`.
static bool add_gap(reader *from, int start, int end, fpe_history *newest_first) {
  struct fpe_deed gap = {0};
  fpe_node_list pending = {0};
  for (int node = end;; node = pending.items[--pending.count]) {
    LIST_EACH(before, from->graph.nodes.items[node].previous) {
      if (*before == start || from->gap_of[*before] == end)
        continue;
      from->gap_of[*before] = end;
      *LIST_ADD(from->memory, pending) = *before;
      struct fpe_instruction instruction;
      if (*before == FPE_NODE_SWITCH)
        continue;
      if (*before == FPE_NODE_OUTSIDE || from->gap_budget-- <= 0 ||
          !decode(from, from->graph.nodes.items[*before].address, &instruction))
        return false;
      const struct fpe_deed deed = describe(&instruction, true);
      gap.writes |= deed.writes;
      gap.replaces |= deed.replaces;
      gap.may_store_anywhere |= deed.may_store_anywhere;
    }
    if (!pending.count)
      break;
  }
  if (gap.writes || gap.may_store_anywhere)
    *LIST_ADD(from->memory, *newest_first) = gap;
  return true;
}

fpe_history fpe_history_read(const activation *call, uint64_t address, arena *memory) {
  reader from = {.call = call, .memory = memory, .gap_budget = MAX_GAP_INSTRUCTIONS};
  fpe_history deeds = {0};
  if (!call->code || !fpe_graph_build(call, memory, &from.graph))
    return deeds;
  const int goal = fpe_graph_find(&from.graph, address) - call->is_return_address;
  if (goal < FPE_NODE_FIRST)
    return deeds;
  from.gap_of = ARENA_NEW(memory, int, from.graph.nodes.count);
  const fpe_node_list certain = fpe_graph_dominators(&from.graph, goal, memory);
  for (size_t i = certain.count; i-- > 1 && deeds.count < MAX_DEEDS;) {
    const int node = certain.items[i];
    if ((node != FPE_NODE_SWITCH && !add_instruction(&from, node, node != goal, &deeds)) ||
        !add_gap(&from, certain.items[i - 1], node, &deeds))
      break;
    if (i == 1 && node == from.graph.entry && deeds.count)
      deeds.items[deeds.count - 1].is_entry = true;
  }
  for (size_t i = 0; i < deeds.count / 2; i++) {
    const struct fpe_deed newer = deeds.items[i];
    deeds.items[i] = deeds.items[deeds.count - 1 - i];
    deeds.items[deeds.count - 1 - i] = newer;
  }
  return deeds;
}
