#include "traps/x86_64/trace/past.h"

#include "symbolize/values/location.h"
#include "traps/x86_64/trace/terms.h"

enum { MAX_ROUNDS = 64, RED_ZONE = 128, DEEPEST_CALLEE = 1 << 16 };

// What a deed does with memory. These are terms.
typedef struct touch {
  int address, stored;
  size_t store_size; // 0 if it stores nothing
} touch;

struct fpe_past {
  const activation *call;
  fpe_history deeds;
  touch *touches;
  struct fpe_terms terms;
  int registers[FPE_SLOT_VECTOR]; // their terms, before the deed `now`
  int now;
};

// Turning instructions into terms.

static int unknown(struct fpe_past *past) {
  return fpe_term_add(&past->terms, (struct fpe_term){.rule = FPE_RULE_FREE});
}

static int constant(struct fpe_past *past, uint64_t value) {
  return fpe_term_add(&past->terms, (struct fpe_term){.value = value, .known = 8});
}

static int combine(struct fpe_past *past, enum fpe_rule rule, int left, int right) {
  return fpe_term_add(&past->terms, (struct fpe_term){.rule = rule, .left = left, .right = right});
}

static int plus(struct fpe_past *past, int term, int64_t number) {
  return number ? combine(past, FPE_RULE_ADD, term, constant(past, number)) : term;
}

static int sized(struct fpe_past *past, enum fpe_rule rule, int term, int size) {
  return fpe_term_add(
      &past->terms, (struct fpe_term){.rule = rule, .left = term, .size = size, .deed = past->now});
}

static bool is_general(ZydisRegister reg) {
  return fpe_slot_of(reg) < FPE_SLOT_VECTOR && (reg < ZYDIS_REGISTER_AH || reg > ZYDIS_REGISTER_BH);
}

static int address_of(struct fpe_past *past, const struct fpe_instruction *instruction,
                      const ZydisDecodedOperandMem *operand) {
  if (operand->type == ZYDIS_MEMOP_TYPE_VSIB || instruction->info.address_width != 64 ||
      operand->segment == ZYDIS_REGISTER_GS)
    return unknown(past);
  int sum = operand->base == ZYDIS_REGISTER_RIP
                ? constant(past, instruction->address + instruction->info.length)
            : operand->base ? past->registers[fpe_slot_of(operand->base)]
                            : constant(past, 0);
  if (operand->segment == ZYDIS_REGISTER_FS && operand->type == ZYDIS_MEMOP_TYPE_MEM)
    sum = plus(past, sum, (int64_t)past->call->process->thread_pointer);
  sum = plus(past, sum, operand->disp.value);
  if (!operand->index)
    return sum;
  int index = past->registers[fpe_slot_of(operand->index)];
  if (operand->scale > 1)
    index = combine(past, FPE_RULE_MULTIPLY, index, constant(past, operand->scale));
  return combine(past, FPE_RULE_ADD, sum, index);
}

// Only as many low bytes as the operand has are meant.
static int value_of(struct fpe_past *past, const ZydisDecodedOperand *operand) {
  if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return constant(past, operand->imm.value.u);
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
    return sized(past, FPE_RULE_LOAD, past->touches[past->now].address, operand->size / 8);
  return is_general(operand->reg.value) ? past->registers[fpe_slot_of(operand->reg.value)]
                                        : unknown(past);
}

static int shift(struct fpe_past *past, enum fpe_rule rule, const ZydisDecodedOperand *operands) {
  const int count = combine(past, FPE_RULE_AND, value_of(past, &operands[1]),
                            constant(past, operands->size == 64 ? 63 : 31));
  const int whole =
      sized(past, rule == FPE_RULE_SHIFT_SIGNED ? FPE_RULE_SIGN_EXTEND : FPE_RULE_ZERO_EXTEND,
            value_of(past, operands), operands->size / 8);
  return combine(past, rule, whole, count);
}

// What an instruction gives its first operand, or 0 if we do not follow it.
static int result_of(struct fpe_past *past, const struct fpe_instruction *instruction) {
  const ZydisDecodedOperand *first = instruction->operands, *second = first + 1;
  enum fpe_rule rule;
  switch (instruction->info.mnemonic) {
  case ZYDIS_MNEMONIC_MOV:
    return value_of(past, second);
  case ZYDIS_MNEMONIC_MOVZX:
    return sized(past, FPE_RULE_ZERO_EXTEND, value_of(past, second), second->size / 8);
  case ZYDIS_MNEMONIC_MOVSX:
  case ZYDIS_MNEMONIC_MOVSXD:
  case ZYDIS_MNEMONIC_CDQE:
    return sized(past, FPE_RULE_SIGN_EXTEND, value_of(past, second), second->size / 8);
  case ZYDIS_MNEMONIC_LEA:
    return address_of(past, instruction, &second->mem);
  case ZYDIS_MNEMONIC_INC:
    return plus(past, value_of(past, first), 1);
  case ZYDIS_MNEMONIC_DEC:
    return plus(past, value_of(past, first), -1);
  case ZYDIS_MNEMONIC_NEG:
  case ZYDIS_MNEMONIC_NOT:
    rule = FPE_RULE_SUBTRACT;
    const int minuend = constant(past, instruction->info.mnemonic == ZYDIS_MNEMONIC_NOT ? -1 : 0);
    return combine(past, rule, minuend, value_of(past, first));
  case ZYDIS_MNEMONIC_SHL:
    return shift(past, FPE_RULE_SHIFT_LEFT, first);
  case ZYDIS_MNEMONIC_SHR:
    return shift(past, FPE_RULE_SHIFT_RIGHT, first);
  case ZYDIS_MNEMONIC_SAR:
    return shift(past, FPE_RULE_SHIFT_SIGNED, first);
  case ZYDIS_MNEMONIC_IMUL:
    if (instruction->info.operand_count_visible == 1)
      return 0;
    first += instruction->info.operand_count_visible == 3;
    rule = FPE_RULE_MULTIPLY;
    break;
  case ZYDIS_MNEMONIC_XOR:
    if (first->type == second->type && first->reg.value == second->reg.value)
      return constant(past, 0);
    rule = FPE_RULE_XOR;
    break;
    // clang-format off
  case ZYDIS_MNEMONIC_ADD: rule = FPE_RULE_ADD; break;
  case ZYDIS_MNEMONIC_SUB: rule = FPE_RULE_SUBTRACT; break;
  case ZYDIS_MNEMONIC_AND: rule = FPE_RULE_AND; break;
  case ZYDIS_MNEMONIC_OR:  rule = FPE_RULE_OR; break;
  default:                 return 0;
    // clang-format on
  }
  const int left = value_of(past, first);
  return combine(past, rule, left, value_of(past, first + 1));
}

static bool run_on_stack(struct fpe_past *past, const struct fpe_instruction *instruction) {
  const ZydisMnemonic mnemonic = instruction->info.mnemonic;
  const ZydisDecodedOperand *operand = instruction->operands;
  int *registers = past->registers, *top = &registers[FPE_SLOT_RSP];
  if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_CALL) {
    const int value = mnemonic == ZYDIS_MNEMONIC_PUSH ? value_of(past, operand) : 0;
    *top = plus(past, *top, -8);
    past->touches[past->now] = (touch){*top, value, 8};
    return true;
  }
  const bool leaves = mnemonic == ZYDIS_MNEMONIC_LEAVE;
  const bool pops = mnemonic == ZYDIS_MNEMONIC_POP &&
                    operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_general(operand->reg.value);
  if (!leaves && !pops && mnemonic != ZYDIS_MNEMONIC_RET)
    return false;
  const int from = leaves ? registers[FPE_SLOT_RBP] : *top;
  *top = plus(past, from, 8);
  if (leaves || pops)
    registers[leaves ? FPE_SLOT_RBP : fpe_slot_of(operand->reg.value)] =
        sized(past, FPE_RULE_LOAD, from, 8);
  return true;
}

static void run(struct fpe_past *past) {
  const struct fpe_deed *deed = &past->deeds.items[past->now];
  const struct fpe_instruction *instruction = deed->instruction;
  const ZydisDecodedOperand *memory = instruction ? fpe_instruction_memory(instruction) : NULL;
  touch *own = &past->touches[past->now];
  if (memory)
    own->address = address_of(past, instruction, &memory->mem);
  if (past->now + 1 == (int)past->deeds.count || (instruction && run_on_stack(past, instruction)))
    return;
  const int result = instruction ? result_of(past, instruction) : 0;
  if (memory && (memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
    *own = (touch){own->address, result, memory->size / 8};
  for (int slot = 0; slot < FPE_SLOT_VECTOR; slot++) {
    if (!(deed->writes & FPE_SLOT_BIT(slot)))
      continue;
    int *held = &past->registers[slot];
    if (result && instruction->operands->size >= 32)
      *held =
          instruction->operands->size == 64 ? result : sized(past, FPE_RULE_ZERO_EXTEND, result, 4);
    else if (deed->replaces & FPE_SLOT_BIT(slot))
      *held = unknown(past);
    else
      *held = combine(past, FPE_RULE_ADD, *held, unknown(past));
  }
}

// Memory.

static bool is_known(const struct fpe_past *past, int term, uint64_t *value) {
  *value = past->terms.all.items[term].value;
  return past->terms.all.items[term].known == 8;
}

static bool may_write(const struct fpe_past *past, int deed, uint64_t address, size_t size) {
  const touch *other = &past->touches[deed];
  uint64_t start;
  return past->deeds.items[deed].may_store_anywhere ||
         (other->store_size && (!is_known(past, other->address, &start) ||
                                address - start < other->store_size || start - address < size));
}

// Whether nothing after a deed can have changed these bytes.
static bool is_intact(const struct fpe_past *past, int deed, uint64_t address, size_t size) {
  // Signal frames and callees lie below the stack pointer.
  const uint64_t floor = past->call->registers[fpe_slot_dwarf_number(FPE_SLOT_RSP)] -
                         (past->call->is_innermost ? RED_ZONE : 0);
  while (++deed < (int)past->deeds.count)
    if (may_write(past, deed, address, size))
      return false;
  return address >= floor || floor - address > DEEPEST_CALLEE;
}

int fpe_past_store(const struct fpe_past *past, int deed, uint64_t address, size_t size,
                   uint64_t *offset) {
  while (--deed >= 0 && !may_write(past, deed, address, size))
    continue;
  uint64_t start;
  if (deed < 0 || past->deeds.items[deed].may_store_anywhere ||
      !is_known(past, past->touches[deed].address, &start))
    return -1;
  *offset = address - start;
  return address >= start && *offset + size <= past->touches[deed].store_size ? deed : -1;
}

static void learn_from_memory(struct fpe_past *past, int term, int deed, int place, size_t size) {
  const machine *process = past->call->process;
  uint64_t address, value = 0;
  if (term && past->terms.all.items[term].known < (int)size && size <= sizeof value &&
      is_known(past, place, &address) && is_intact(past, deed, address, size) &&
      process->read(process->context, address, &value, size) == size)
    fpe_term_learn(&past->terms, term, value, (int)size);
}

static void consult_memory(struct fpe_past *past) {
  for (int i = 1; i < (int)past->terms.all.count; i++) {
    struct fpe_term *load = &past->terms.all.items[i];
    uint64_t address, offset;
    if (load->rule != FPE_RULE_LOAD || !is_known(past, load->left, &address))
      continue;
    // The same instruction may store, as `add [m], 1` does.
    learn_from_memory(past, i, load->deed - 1, load->left, load->size);
    const int store =
        load->right ? -1 : fpe_past_store(past, load->deed, address, load->size, &offset);
    if (store >= 0 && offset == 0 && past->touches[store].stored) {
      load->right = past->touches[store].stored;
      past->terms.has_learnt = true;
    }
  }
  for (int deed = 0; deed < (int)past->deeds.count; deed++) {
    const touch *own = &past->touches[deed];
    learn_from_memory(past, own->stored, deed, own->address, own->store_size);
  }
}

static void solve(struct fpe_past *past) {
  for (int round = 0; round < MAX_ROUNDS && past->terms.has_learnt; round++) {
    past->terms.has_learnt = false;
    fpe_terms_spread(&past->terms);
    consult_memory(past);
  }
}

// For the pointers among the arguments that the code has overwritten. The terms of the registers on
// entry are in their order, from `first_term`.
static void consult_caller(struct fpe_past *past, int first_term) {
  const struct fpe_term *terms = past->terms.all.items;
  uint64_t wanted = 0, value;
  LIST_EACH(term, past->terms.all)
    if ((term->rule == FPE_RULE_LOAD || term->rule == FPE_RULE_ADD) && term->left >= first_term &&
        term->left < first_term + FPE_SLOT_VECTOR && !terms[term->left].known)
      wanted |= FPE_SLOT_BIT(term->left - first_term);
  // A smaller number is an integer, whose upper half may hold anything.
  for (int slot = 0; slot < FPE_SLOT_VECTOR; slot++)
    if ((wanted & FPE_SLOT_BIT(slot)) &&
        location_on_entry(past->call, fpe_slot_dwarf_number(slot), &value))
      fpe_term_learn(&past->terms, first_term + slot, value, (int64_t)value > UINT32_MAX ? 8 : 4);
  solve(past);
}

struct fpe_past *fpe_past_recover(const activation *call, fpe_history deeds, arena *memory) {
  struct fpe_past *past = ARENA_NEW(memory, struct fpe_past, 1);
  *past =
      (struct fpe_past){call, deeds, ARENA_NEW(memory, touch, deeds.count), .terms.memory = memory};
  for (int slot = 0; slot < FPE_SLOT_VECTOR; slot++)
    past->registers[slot] = unknown(past);
  const int first_term = past->registers[0];
  for (; past->now < (int)deeds.count; past->now++)
    run(past);
  for (int slot = 0; slot < FPE_SLOT_VECTOR; slot++)
    if (call->known >> fpe_slot_dwarf_number(slot) & 1)
      fpe_term_learn(&past->terms, past->registers[slot],
                     call->registers[fpe_slot_dwarf_number(slot)], 8);
  solve(past);
  if (deeds.items->is_entry)
    consult_caller(past, first_term);
  return past->terms.has_contradiction ? NULL : past;
}

// Paths.

// Its bases are the terms that count once in the sum: `a + (b - a)` comes from b, and not from a.
// Those that were loaded give further accesses, whose address terms are added to `terms`.
static void find_bases(const struct fpe_past *past, int index, access_path *path, int *terms) {
  memory_access *access = &path->accesses[index];
  uint64_t *weights = ARENA_NEW(past->terms.memory, uint64_t, terms[index] + 1);
  weights[terms[index]] = 1;
  for (int i = terms[index]; i > 0; i--) {
    const struct fpe_term *term = &past->terms.all.items[i];
    const bool is_pointer = term->rule == FPE_RULE_LOAD && term->size == 8;
    if (term->rule == FPE_RULE_ADD || term->rule == FPE_RULE_SUBTRACT)
      weights[term->left] += weights[i];
    if (term->rule == FPE_RULE_ADD || term->rule == FPE_RULE_SUBTRACT || is_pointer)
      weights[term->right] += term->rule == FPE_RULE_SUBTRACT ? -weights[i] : weights[i];
    if (weights[i] != 1)
      continue;
    if (term->known == 8 && access->base_count < MAX_BASES)
      access->bases[access->base_count++] = term->value;
    uint64_t address;
    if (is_pointer && path->count < MAX_ACCESSES && is_known(past, term->left, &address)) {
      terms[path->count] = term->left;
      path->accesses[path->count++] = (memory_access){.address = address};
    }
  }
}

bool fpe_past_path(const struct fpe_past *past, int deed, uint64_t offset, access_path *path) {
  int terms[MAX_ACCESSES] = {past->touches[deed].address};
  uint64_t address;
  if (!is_known(past, terms[0], &address))
    return false;
  path->accesses[0] = (memory_access){.address = address + offset};
  path->count = 1;
  for (int i = 0; i < path->count; i++)
    find_bases(past, i, path, terms);
  return true;
}
