#include "symbolize/values/location.h"

#include "symbolize/values/storage.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_STACK = 32, MAX_STEPS = 256, MAX_DEPTH = 12, XMM0 = 17, XMM16 = 67 };

typedef struct evaluator {
  evaluation at;
  Dwarf_Attribute *attribute;
  uint64_t stack[MAX_STACK];
  int count;
  bool failed;
  bool is_typed; /* the stack holds a float, on which integer arithmetic would be wrong */
} evaluator;

static bool evaluate(evaluation at, Dwarf_Attribute *attribute, location *where);

bool location_read(const machine *process, const location *where, uint64_t offset, void *buffer,
                   size_t size) {
  if (where->in_memory)
    return process->read(process->context, where->address + offset, buffer, size) == size;
  if (offset > LOCATION_BYTES || size > LOCATION_BYTES - offset ||
      memchr(where->known + offset, false, size))
    return false;
  memcpy(buffer, where->bytes + offset, size);
  return true;
}

static bool hold(location *where, const void *bytes, size_t size) {
  *where = (location){.in_memory = false};
  size = size < LOCATION_BYTES ? size : LOCATION_BYTES;
  memcpy(where->bytes, bytes, size);
  memset(where->known, true, size);
  return true;
}

static bool read_register(const activation *call, uint64_t number, location *where) {
  if (number < GENERAL_REGISTERS)
    return (call->known >> number & 1) && hold(where, &call->registers[number], sizeof(uint64_t));
  /* No vector register survives a call, so only the innermost frame has any. */
  uint64_t vector = number >= XMM16 ? number - XMM16 + 16 : number - XMM0;
  bool is_vector = vector < (number >= XMM16 ? VECTOR_REGISTERS : 16);
  return is_vector && call->is_innermost && call->process->vectors &&
         hold(where, call->process->vectors[vector], VECTOR_BYTES);
}

/* An expression that computes a number leaves it where an address would be. */
static bool as_number(const location *where, uint64_t *number) {
  *number = where->address;
  return where->in_memory || location_read(NULL, where, 0, number, sizeof *number);
}

static void push(evaluator *run, uint64_t value) {
  if (run->count < MAX_STACK)
    run->stack[run->count++] = value;
  else
    run->failed = true;
}

static uint64_t peek(evaluator *run, uint64_t depth) {
  if (depth < (uint64_t)run->count)
    return run->stack[run->count - 1 - depth];
  run->failed = true;
  return 0;
}

static uint64_t pop(evaluator *run) {
  uint64_t value = peek(run, 0);
  run->count -= run->count > 0;
  return value;
}

static void push_location(evaluator *run, bool found, const location *where, uint64_t offset) {
  uint64_t value = 0;
  run->failed |= !found || !as_number(where, &value);
  push(run, value + offset);
}

static void push_register(evaluator *run, uint64_t number, uint64_t offset) {
  location where;
  push_location(run, read_register(run->at.call, number, &where), &where, offset);
}

static void dereference(evaluator *run, uint64_t size) {
  location where = {.in_memory = true, .address = pop(run)};
  uint64_t value = 0;
  run->failed |=
      size > sizeof value || !location_read(run->at.call->process, &where, 0, &value, size);
  push(run, value);
}

static bool named_register(const Dwarf_Op *op, uint64_t *number) {
  bool is_short = op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31;
  *number = is_short ? (uint64_t)(op->atom - DW_OP_reg0) : op->number;
  return is_short || op->atom == DW_OP_regx || op->atom == DW_OP_regval_type ||
         op->atom == DW_OP_GNU_regval_type;
}

static bool is_only_register(Dwarf_Attribute *attribute, uint64_t *number) {
  Dwarf_Op *ops;
  size_t count;
  return dwarf_getlocation(attribute, &ops, &count) == 0 && count == 1 &&
         named_register(ops, number);
}

static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned standard, unsigned gnu,
                                         Dwarf_Attribute *result) {
  return dwarf_attr(die, standard, result) ? result : dwarf_attr(die, gnu, result);
}

/* Whether a DIE is the call that returns to `address` and went straight to `function`. */
static bool is_call_to(Dwarf_Die *site, Dwarf_Addr address, Dwarf_Die *function) {
  Dwarf_Attribute attribute;
  Dwarf_Addr returns_to;
  Dwarf_Die target;
  if (dwarf_formaddr(either_attribute(site, DW_AT_call_return_pc, DW_AT_low_pc, &attribute),
                     &returns_to) != 0 ||
      returns_to != address ||
      !dwarf_formref_die(
          either_attribute(site, DW_AT_call_origin, DW_AT_abstract_origin, &attribute), &target))
    return false;
  const char *called = dwarf_diename(&target), *name = dwarf_diename(function);
  return called && name && !strcmp(called, name);
}

/* What a register held on entry to the function: the caller's debug information may know. */
static bool find_on_entry(evaluation at, uint64_t wanted, location *where) {
  const activation *caller = at.call->caller;
  Dwarf_Attribute attribute;
  uint64_t number;
  scope_chain chain;
  if (!caller || !caller->code || !caller->process ||
      !scope_chain_find(caller->code, caller->address - 1, &chain))
    return false;
  for (int scope = chain.count - 1; scope >= 0; scope--)
    DIE_EACH_CHILD(site, &chain.scopes[scope]) {
      int tag = dwarf_tag(&site);
      if ((tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) ||
          !is_call_to(&site, chain.pc + 1, &at.chain->scopes[0]))
        continue;
      DIE_EACH_CHILD(parameter, &site)
        if (is_only_register(dwarf_attr(&parameter, DW_AT_location, &attribute), &number) &&
            number == wanted)
          return evaluate(
              (evaluation){caller, &chain, 0, at.depth},
              either_attribute(&parameter, DW_AT_call_value, DW_AT_GNU_call_site_value, &attribute),
              where);
    }
  return false;
}

static bool entry_value(evaluator *run, const Dwarf_Op *op, location *where) {
  Dwarf_Attribute attribute;
  uint64_t wanted;
  if (dwarf_getlocation_attr(run->attribute, op, &attribute) != 0 ||
      !is_only_register(&attribute, &wanted))
    return false;
  run->is_typed |= wanted >= XMM0;
  return find_on_entry(run->at, wanted, where);
}

static bool calculate(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result) {
  int64_t left = (int64_t)a, right = (int64_t)b;
  // clang-format off
  switch (atom) {
  case DW_OP_plus:  *result = a + b; return true;
  case DW_OP_minus: *result = a - b; return true;
  case DW_OP_mul:   *result = a * b; return true;
  case DW_OP_and:   *result = a & b; return true;
  case DW_OP_or:    *result = a | b; return true;
  case DW_OP_xor:   *result = a ^ b; return true;
  case DW_OP_shl:   *result = a << (b & 63); return b < 64;
  case DW_OP_shr:   *result = a >> (b & 63); return b < 64;
  case DW_OP_shra:  *result = (uint64_t)(left >> (b & 63)); return b < 64;
  case DW_OP_div:   *result = right > 0 ? (uint64_t)(left / right) : 0; return right > 0;
  case DW_OP_mod:   *result = b ? a % b : 0; return b != 0;
  case DW_OP_eq:    *result = left == right; return true;
  case DW_OP_ne:    *result = left != right; return true;
  case DW_OP_lt:    *result = left < right; return true;
  case DW_OP_le:    *result = left <= right; return true;
  case DW_OP_gt:    *result = left > right; return true;
  case DW_OP_ge:    *result = left >= right; return true;
  default:          return false;
  }
  // clang-format on
}

/* Operations that only push a value. */
static bool load(evaluator *run, const Dwarf_Op *op) {
  const activation *call = run->at.call;
  Dwarf_Attribute attribute;
  Dwarf_Addr address = 0;
  location where;
  uint8_t atom = op->atom;
  if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
    push(run, atom - DW_OP_lit0);
  } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
    push(run, op->number);
  } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
    push_register(run, atom - DW_OP_breg0, op->number);
  } else if (atom == DW_OP_bregx) {
    push_register(run, op->number, op->number2);
  } else if (atom == DW_OP_regval_type || atom == DW_OP_GNU_regval_type) {
    run->is_typed = true;
    push_register(run, op->number, 0);
  } else if (atom == DW_OP_addr) {
    push(run, storage_of_static(call, op->number));
  } else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index) {
    run->failed |= dwarf_getlocation_attr(run->attribute, op, &attribute) != 0 ||
                   dwarf_formaddr(&attribute, &address) != 0;
    push(run, storage_of_static(call, address));
  } else if (atom == DW_OP_fbreg) {
    Dwarf_Attribute *base = dwarf_attr(&run->at.chain->scopes[0], DW_AT_frame_base, &attribute);
    push_location(run, evaluate(run->at, base, &where), &where, op->number);
  } else if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) {
    push_location(run, entry_value(run, op, &where), &where, 0);
  } else if (atom == DW_OP_call_frame_cfa || atom == DW_OP_push_object_address) {
    address = atom == DW_OP_call_frame_cfa ? call->cfa : run->at.object;
    run->failed |= !address;
    push(run, address);
  } else {
    return false;
  }
  return true;
}

/* Operations on what is already on the stack. */
static void transform(evaluator *run, const Dwarf_Op *op) {
  uint64_t top, below, result = 0;
  run->failed |= run->is_typed;
  switch (op->atom) {
  case DW_OP_deref:
    dereference(run, sizeof(uint64_t));
    break;
  case DW_OP_deref_type:
  case DW_OP_GNU_deref_type:
  case DW_OP_deref_size:
    run->is_typed = op->atom != DW_OP_deref_size;
    dereference(run, op->number);
    break;
  case DW_OP_dup:
  case DW_OP_over:
  case DW_OP_pick:
    push(run, peek(run, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
    break;
  case DW_OP_form_tls_address:
  case DW_OP_GNU_push_tls_address:
    run->failed |= !storage_of_thread_local(run->at.call, pop(run), &result);
    push(run, result);
    break;
  case DW_OP_drop:
    pop(run);
    break;
  case DW_OP_plus_uconst:
    push(run, pop(run) + op->number);
    break;
  case DW_OP_neg:
  case DW_OP_not:
    push(run, ~pop(run) + (op->atom == DW_OP_neg));
    break;
  case DW_OP_swap:
    top = pop(run), below = pop(run);
    push(run, top);
    push(run, below);
    break;
  default:
    top = pop(run), below = pop(run);
    run->failed |= !calculate(op->atom, below, top, &result);
    push(run, result);
  }
}

/* A whole value, or one piece of it. */
static bool evaluate_simple(evaluator run, Dwarf_Op *ops, size_t count, location *where) {
  uint64_t number;
  Dwarf_Block block;
  if (count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_regx &&
      named_register(ops, &number))
    return read_register(run.at.call, number, where);
  if (count == 1 && ops->atom == DW_OP_implicit_value)
    return dwarf_getlocation_implicit_value(run.attribute, ops, &block) == 0 &&
           hold(where, block.data, block.length);
  size_t next = 0;
  for (int step = 0; next < count && !run.failed; step++) {
    const Dwarf_Op *op = &ops[next++];
    run.failed = step == MAX_STEPS;
    if (op->atom == DW_OP_stack_value) {
      number = pop(&run);
      return !run.failed && hold(where, &number, sizeof number);
    }
    if (op->atom != DW_OP_skip && op->atom != DW_OP_bra) {
      if (!load(&run, op))
        transform(&run, op);
    } else if (op->atom == DW_OP_skip || pop(&run)) {
      enum { BRANCH_SIZE = 3 };
      for (next = 0; next < count && ops[next].offset != op->offset + BRANCH_SIZE + op->number;)
        next++;
    }
  }
  *where = (location){.in_memory = true, .address = pop(&run)};
  return !run.failed;
}

static bool evaluate(evaluation at, Dwarf_Attribute *attribute, location *where) {
  Dwarf_Op *ops;
  size_t count;
  if (++at.depth > MAX_DEPTH ||
      dwarf_getlocation_addr(attribute, at.chain->pc, &ops, &count, 1) != 1 || count == 0)
    return false;
  evaluator run = {.at = at, .attribute = attribute};
  if (ops[count - 1].atom != DW_OP_piece)
    return evaluate_simple(run, ops, count, where);
  *where = (location){.in_memory = false};
  uint64_t filled = 0;
  for (size_t first = 0, i = 0; i < count; i++) {
    if (ops[i].atom != DW_OP_piece)
      continue;
    uint64_t size = ops[i].number;
    if (size > LOCATION_BYTES - filled)
      break;
    location piece;
    bool known = evaluate_simple(run, ops + first, i - first, &piece) &&
                 location_read(at.call->process, &piece, 0, where->bytes + filled, size);
    memset(where->known + filled, known, size);
    filled += size;
    first = i + 1;
  }
  return true;
}

/* dwarf_formsdata would take a bound of 200, stored in one byte, for -56. */
static bool read_constant(Dwarf_Attribute *attribute, int64_t *number) {
  unsigned form = dwarf_whatform(attribute);
  if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
    return dwarf_formsdata(attribute, number) == 0;
  return dwarf_formudata(attribute, (Dwarf_Word *)number) == 0;
}

bool location_of_variable(evaluation at, Dwarf_Die *declaration, location *where) {
  Dwarf_Attribute attribute;
  if (dwarf_attr_integrate(declaration, DW_AT_location, &attribute))
    return evaluate(at, &attribute, where);
  if (!dwarf_attr_integrate(declaration, DW_AT_const_value, &attribute))
    return false;
  Dwarf_Block block;
  int64_t number;
  if (dwarf_formblock(&attribute, &block) == 0)
    return hold(where, block.data, block.length);
  return read_constant(&attribute, &number) && hold(where, &number, sizeof number);
}

bool location_number(evaluation at, Dwarf_Die *die, unsigned name, int64_t *number) {
  Dwarf_Attribute attribute;
  Dwarf_Die holder, type;
  Dwarf_Block block;
  location where;
  if (!dwarf_attr_integrate(die, name, &attribute))
    return false;
  if (dwarf_formblock(&attribute, &block) == 0)
    return evaluate(at, &attribute, &where) && as_number(&where, (uint64_t *)number);
  if (!dwarf_formref_die(&attribute, &holder))
    return read_constant(&attribute, number);
  Dwarf_Word size;
  uint64_t bits = 0;
  if (!die_reference(&holder, DW_AT_type, &type) || dwarf_aggregate_size(&type, &size) != 0 ||
      (size != 4 && size != 8) || !location_of_variable(at, &holder, &where) ||
      !location_read(at.call->process, &where, 0, &bits, size))
    return false;
  *number = size == 4 ? (int32_t)bits : (int64_t)bits;
  return true;
}

bool location_is_register(evaluation at, Dwarf_Die *declaration, uint64_t number) {
  Dwarf_Attribute attribute;
  Dwarf_Op *ops;
  size_t count;
  uint64_t own;
  return dwarf_getlocation_addr(dwarf_attr(declaration, DW_AT_location, &attribute), at.chain->pc,
                                &ops, &count, 1) == 1 &&
         count == 1 && named_register(ops, &own) && own == number;
}

bool location_on_entry(const activation *call, uint64_t number, uint64_t *value) {
  scope_chain chain;
  location where;
  return scope_chain_find(call->code, call->address - call->is_return_address, &chain) &&
         chain.count > 0 &&
         find_on_entry((evaluation){.call = call, .chain = &chain}, number, &where) &&
         as_number(&where, value);
}
