#include "traps/scan/x86_64/interpret.h"

enum { BLOCK_SLOTS = 4, DEEPEST_CONSTANT = 3 };

static int slot_count(const scan_operand *operand) {
  return operand->size < 4 ? 1 : operand->size / 4;
}

static value opaque(scan_state *state, value a, value b, uint64_t detail) {
  return value_make(state->values, VALUE_OPAQUE, a, b, detail);
}

/* A value that equals no other. */
static value fresh(scan_state *state, value from) {
  return opaque(state, from, 0, (uint64_t)state->values->count << 32 | 1);
}

/* Compilers set up zeroes and sign masks once, far ahead of the loop that uses them. */
static slots initial_register(scan_state *state, int place) {
  slots result = {0};
  scan_operand name = {
      .type = OPERAND_REGISTER, .place = (uint8_t)place, .size = sizeof(slots) * 2};
  if (state->depth < DEEPEST_CONSTANT && (place < PLACE_MASK || state->depth)) {
    scan_origins origins = scan_search_origins(state->search, state->start, &name);
    if (origins.count == 1 && !origins.reaches_entry && !origins.is_partial) {
      scan_state earlier = {.search = state->search,
                            .values = state->values,
                            .start = origins.writers[0],
                            .depth = state->depth + 1};
      scan_state_execute(&earlier, earlier.start);
      result = earlier.registers[place];
    }
  }
  for (int i = 0; i < MOST_SLOTS; i++)
    if (place >= PLACE_GENERAL && i >= 2)
      result.at[i] = result.at[i - 2];
    else if (state->values->nodes[result.at[i]].kind != VALUE_CONSTANT)
      result.at[i] = opaque(state, 0, 0, (uint64_t)state->start << 32 | place << 16 | i << 8 | 2);
  return result;
}

static slots *register_at(scan_state *state, int place) {
  if (!state->registers[place].at[0])
    state->registers[place] = initial_register(state, place);
  return &state->registers[place];
}

static value address_of(scan_state *state, const scan_operand *operand, int slot) {
  value base = operand->place == PLACE_NONE ? 0 : register_at(state, operand->place)->at[0];
  value index = operand->index == PLACE_NONE ? 0 : register_at(state, operand->index)->at[0];
  uint64_t offset = (uint64_t)operand->number + 4 * (uint64_t)slot;
  return value_make(state->values, VALUE_LOAD, base, index, offset << 4 | operand->scale);
}

/* A store is taken to change no address but its own, as the compiler took it. */
static value load(scan_state *state, const scan_operand *operand, int slot) {
  if (operand->place == PLACE_NONE && operand->index == PLACE_NONE) {
    uint32_t bits;
    const scan_section *section =
        scan_image_read(state->search->function->image,
                        (uint64_t)operand->number + 4 * (uint64_t)slot, &bits, sizeof bits);
    if (section && !section->is_writable)
      return value_constant(state->values, bits);
  }
  value address = address_of(state, operand, slot);
  for (int i = state->store_count - 1; i >= 0 && i >= state->store_count - MOST_STORES; i--)
    if (state->stores[i % MOST_STORES].address == address)
      return state->stores[i % MOST_STORES].content;
  return address;
}

slots scan_state_read(scan_state *state, const scan_operand *operand) {
  if (operand->type == OPERAND_REGISTER)
    return *register_at(state, operand->place);
  slots result;
  int count = operand->type == OPERAND_MEMORY ? slot_count(operand) : 2;
  for (int i = 0; i < MOST_SLOTS; i++)
    if (i >= count)
      result.at[i] = result.at[i - count];
    else if (operand->type == OPERAND_MEMORY)
      result.at[i] = load(state, operand, i);
    else
      result.at[i] = value_constant(state->values, (uint32_t)((uint64_t)operand->number >> 32 * i));
  return result;
}

static value first_tainted(const scan_state *state, const slots *content, int count) {
  for (int i = 0; i < count; i++)
    if (value_is_tainted(state->values, content->at[i]))
      return content->at[i];
  return 0;
}

static void set_register(scan_state *state, int place, const slots *content) {
  state->registers[place] = *content;
  state->tainted_registers &= ~PLACE_BIT(place);
  if (first_tainted(state, content, place < PLACE_GENERAL ? MOST_SLOTS : 2)) {
    state->tainted_registers |= PLACE_BIT(place);
    state->has_leaked |= place >= PLACE_GENERAL;
  }
}

void scan_state_set_lane(scan_state *state, int place, int lane, int lane_slots, value content) {
  slots result = *register_at(state, place);
  for (int i = 0; i < lane_slots; i++)
    result.at[lane * lane_slots + i] = content;
  set_register(state, place, &result);
}

static void store(scan_state *state, const scan_operand *out, const slots *content) {
  for (int i = 0; i < slot_count(out); i++) {
    int at = state->store_count++ % MOST_STORES;
    state->has_leaked |= value_is_tainted(state->values, state->stores[at].content); /* lost */
    state->stores[at].address = address_of(state, out, i);
    state->stores[at].content = content->at[i];
  }
  if (!first_tainted(state, content, slot_count(out)))
    return;
  if (scan_function_on_stack(state->search->function, out))
    state->has_tainted_stack = true;
  else
    state->has_leaked = true;
}

/* An instruction that is not modelled gives new values, tainted if anything that it reads is. */
static void execute_other(scan_state *state, const scan_instruction *instruction) {
  value taint = 0;
  for (uint64_t rest = instruction->reads & state->tainted_registers; rest; rest &= rest - 1)
    taint = first_tainted(state, &state->registers[__builtin_ctzll(rest)], MOST_SLOTS);
  if (!taint && state->has_tainted_stack && instruction->last.type == OPERAND_MEMORY) {
    slots source = scan_state_read(state, &instruction->last);
    taint = first_tainted(state, &source, MOST_SLOTS);
  }
  slots result;
  if (instruction->is_store) {
    for (int i = 0; i < MOST_SLOTS; i++)
      result.at[i] = i < slot_count(&instruction->out) ? fresh(state, taint) : 0;
    store(state, &instruction->out, &result);
  }
  uint64_t registers = instruction->writes & ~PLACE_BIT(PLACE_FLAGS);
  state->has_leaked |= taint && !(registers & (PLACE_BIT(PLACE_GENERAL) - 1));
  for (; registers; registers &= registers - 1) {
    int place = __builtin_ctzll(registers);
    int count = instruction->flow == FLOW_CALL ? 1 : place < PLACE_GENERAL ? MOST_SLOTS : 2;
    for (int i = 0; i < MOST_SLOTS; i++)
      result.at[i] = i < count ? fresh(state, taint) : result.at[i - count];
    set_register(state, place, &result);
  }
}

/* The sources of one instruction. */
typedef struct inputs {
  const scan_instruction *instruction;
  slots old, first, last, mask;
} inputs;

/* For an instruction that only moves data: the value that goes to slot i. */
static value moved_slot(scan_state *state, const inputs *in, int i) {
  const scan_instruction *instruction = in->instruction;
  int width = instruction->meaning.lane_slots, control = instruction->immediate;
  int block = i - i % BLOCK_SLOTS, within = i % BLOCK_SLOTS;
  int picked =
      width == 1 ? block + (control >> 2 * within & 3) : block + 2 * (control >> i / 2 & 1) + i % 2;
  switch (instruction->meaning.operation) {
  case DO_MOVE_LOW:
    return i < width ? in->last.at[i] : value_constant(state->values, 0);
  case DO_BROADCAST:
    return in->last.at[i % width];
  case DO_SHUFFLE: {
    if (instruction->is_store) /* movhpd stores the half that it would load */
      return in->last.at[instruction->meaning.detail >> 12 ? i : i + 2];
    int digit = instruction->meaning.detail >> 4 * (3 - within) & 7;
    return (digit < BLOCK_SLOTS ? &in->first : &in->last)->at[block + digit % BLOCK_SLOTS];
  }
  case DO_SHUFFLE_TWO:
    return (within < 2 ? &in->first : &in->last)->at[picked];
  case DO_SHUFFLE_ONE:
    return in->last.at[picked];
  case DO_BLEND:
    return (control >> i / width & 1 ? &in->last : &in->first)->at[i];
  case DO_INSERT_BLOCK: {
    int size = slot_count(&instruction->last), blocks = slot_count(&instruction->out) / size;
    return i / size == control % blocks ? in->last.at[i % size] : in->first.at[i];
  }
  case DO_EXTRACT_BLOCK:
    return in->last
        .at[(control * slot_count(&instruction->out) + i) % slot_count(&instruction->last)];
  case DO_CONVERT: {
    int source = (i / width + 1) * instruction->meaning.detail - 1;
    bool is_past_end = source >= MOST_SLOTS || (instruction->last.type == OPERAND_REGISTER &&
                                                source >= slot_count(&instruction->last));
    return is_past_end ? value_constant(state->values, 0) : in->last.at[source];
  }
  default:
    return in->last.at[i];
  }
}

static value logic_slot(scan_state *state, const inputs *in, int i, int high) {
  value_table *values = state->values;
  value a = in->first.at[i], b = in->last.at[i];
  switch (in->instruction->meaning.operation) {
  case DO_AND:
    return value_logic(values, VALUE_AND, a, b);
  case DO_AND_NOT:
    return value_logic(values, VALUE_AND, value_not(values, a), b);
  case DO_OR:
    return value_logic(values, VALUE_OR, a, b);
  case DO_XOR:
    return value_logic(values, VALUE_XOR, a, b);
  case DO_NOT:
    return value_not(values, b);
  case DO_SELECT:
    return value_select(values, register_at(state, in->instruction->selector)->at[high], b, a);
  case DO_SELECT_BY_MASK:
    if (in->instruction->mask == PLACE_NONE)
      return b;
    return value_select(values, in->mask.at[i / in->instruction->meaning.lane_slots], b, a);
  default: /* vmaskmov */
    return value_select(values, in->first.at[high], b,
                        in->instruction->is_store ? in->old.at[i] : value_constant(values, 0));
  }
}

/* For arithmetic and comparisons: the result of the lane whose high slot is `high`. */
static value computed_lane(scan_state *state, const inputs *in, int high) {
  static const uint8_t predicates[] = {ORDER_EQUAL,
                                       ORDER_LESS,
                                       ORDER_LESS | ORDER_EQUAL,
                                       0,
                                       ORDER_LESS | ORDER_GREATER,
                                       ORDER_EQUAL | ORDER_GREATER,
                                       ORDER_GREATER,
                                       ORDER_ANY};
  const scan_instruction *instruction = in->instruction;
  value_table *values = state->values;
  value a = in->first.at[high], b = in->last.at[high], old = in->old.at[high];
  int detail = instruction->meaning.detail;
  switch (instruction->meaning.operation) {
  case DO_COMPARE_INTEGER:
  case DO_COMPARE: {
    int test = detail ? detail : predicates[instruction->immediate & 7];
    if (a == b && instruction->meaning.operation == DO_COMPARE_INTEGER)
      return value_constant(values, test & ORDER_EQUAL ? UINT32_MAX : 0);
    return value_make(values, VALUE_COMPARE, a, b, (uint64_t)test);
  }
  case DO_ADD:
    return value_make(values, VALUE_ADD, a, b, 0);
  case DO_SUBTRACT:
    return value_make(values, VALUE_SUBTRACT, a, b, 0);
  case DO_MULTIPLY:
    return value_make(values, VALUE_MULTIPLY, a, b, 0);
  case DO_MAXIMUM:
    return value_make(values, VALUE_MAXIMUM, a, b, 0);
  case DO_MULTIPLY_ADD: {
    const value by_digit[] = {0, old, a, b};
    value product =
        value_make(values, VALUE_MULTIPLY, by_digit[detail / 100], by_digit[detail / 10 % 10], 0);
    return value_make(values, VALUE_ADD, product, by_digit[detail % 10], 0);
  }
  case DO_ROOT:
    return value_make(values, VALUE_ROOT, b, 0, 0);
  case DO_DIVIDE:
    return opaque(state, a, b, DO_DIVIDE << 8);
  case DO_ESTIMATE:
    return opaque(state, b, 0, (uint64_t)instruction->mnemonic << 16);
  default:
    if (instruction->reads & instruction->writes)
      a = opaque(state, a, old, 0);
    return opaque(state, a, b, (uint64_t)instruction->mnemonic << 16);
  }
}

static value result_slot(scan_state *state, const inputs *in, int i) {
  const scan_instruction *instruction = in->instruction;
  enum fpe_doing operation = instruction->meaning.operation;
  int width = instruction->meaning.lane_slots, high = i - i % width + width - 1;
  if (instruction->meaning.is_scalar && i >= width && operation != DO_MOVE_LOW)
    return operation == DO_MOVE && instruction->last.type == OPERAND_MEMORY
               ? value_constant(state->values, 0)
               : in->first.at[i];

  value result;
  if (operation >= DO_COMPARE_INTEGER) {
    result = computed_lane(state, in, high);
    state->has_computed |= operation >= DO_ADD && value_is_tainted(state->values, result);
  } else if (operation >= DO_AND || operation == DO_MASKED_MOVE) {
    result = logic_slot(state, in, i, high);
  } else {
    result = moved_slot(state, in, i);
  }
  if (instruction->mask == PLACE_NONE || operation == DO_SELECT_BY_MASK)
    return result;
  bool is_zeroing =
      instruction->is_zeroing || operation == DO_COMPARE || operation == DO_COMPARE_INTEGER;
  return value_select(state->values, in->mask.at[i / width], result,
                      is_zeroing ? value_constant(state->values, 0) : in->old.at[i]);
}

static bool is_mask(const scan_operand *operand) {
  return operand->type == OPERAND_REGISTER && operand->place >= PLACE_MASK &&
         operand->place < PLACE_GENERAL;
}

static bool is_modelled(const scan_instruction *instruction) {
  const scan_operand *out = &instruction->out, *last = &instruction->last;
  switch (instruction->meaning.operation) {
  case DO_OTHER:
  case DO_BRANCH:
    return false;
  case DO_MOVE:
    if (is_mask(out) != is_mask(last) || out->size < 4)
      return false;
    break;
  case DO_SHUFFLE_ONE:
    return instruction->has_immediate;
  default:
    break;
  }
  return out->type != OPERAND_NONE && last->type != OPERAND_NONE; /* MMX and the like */
}

void scan_state_execute(scan_state *state, int at) {
  const scan_instruction *instruction = &state->search->function->code.items[at];
  if (instruction->writes & PLACE_BIT(PLACE_FLAGS))
    state->compared[0] = state->compared[1] = 0;
  if (!is_modelled(instruction)) {
    execute_other(state, instruction);
    return;
  }

  const scan_operand *out = &instruction->out;
  int width = instruction->meaning.lane_slots;
  inputs in = {.instruction = instruction,
               .old = scan_state_read(state, out),
               .first = scan_state_read(state, &instruction->first),
               .last = scan_state_read(state, &instruction->last)};
  if (instruction->meaning.operation == DO_COMPARE_TO_FLAGS) {
    state->compared[0] = in.first.at[width - 1];
    state->compared[1] = in.last.at[width - 1];
    state->has_leaked |= value_is_tainted(state->values, state->compared[0]) ||
                         value_is_tainted(state->values, state->compared[1]);
    return;
  }
  if (instruction->mask != PLACE_NONE)
    in.mask = *register_at(state, instruction->mask);

  value zero = value_constant(state->values, 0);
  slots result;
  bool fills_mask = is_mask(out) && !is_mask(&instruction->last);
  int count = !fills_mask                      ? slot_count(out)
              : instruction->meaning.is_scalar ? 1
                                               : slot_count(&instruction->first) / width;
  bool keeps_rest = instruction->is_legacy && out->place < PLACE_MASK;
  for (int i = 0; i < MOST_SLOTS; i++)
    result.at[i] = i < count    ? result_slot(state, &in, fills_mask ? i * width : i)
                   : keeps_rest ? in.old.at[i]
                                : zero;
  if (out->type == OPERAND_MEMORY)
    store(state, out, &result);
  else
    set_register(state, out->place, &result);
}

value scan_state_condition(scan_state *state, const scan_instruction *branch) {
  if (branch->meaning.operation != DO_BRANCH || !state->compared[0])
    return 0;
  return value_make(state->values, VALUE_COMPARE, state->compared[0], state->compared[1],
                    branch->meaning.detail);
}
