#include "traps/scan/deliberate.h"

#include "traps/scan/x86_64/opened.h"

enum { DEEPEST_CONSTANT = 8 };

static bool is_absolute(const scan_operand *operand) {
  return operand->type == OPERAND_MEMORY && operand->place == PLACE_NONE &&
         operand->index == PLACE_NONE;
}

/* The one instruction that sets a register or a stack slot before `at`, or NOWHERE. Two constants
 * that meet are a choice, which an input may have made. */
static int find_writer(scan_search *search, int at, const scan_operand *location) {
  scan_origins origins = scan_search_origins(search, at, location);
  return origins.count == 1 && !origins.reaches_entry && !origins.is_partial ? origins.writers[0]
                                                                             : NOWHERE;
}

/* Whether nothing between a store and `at` can have changed the slot through a pointer. */
static bool slot_is_kept(const scan_function *function, int store, int at,
                         const scan_operand *slot) {
  const scan_instruction *code = function->code.items;
  bool is_quiet = store < at, is_private = slot->place == PLACE_RBP;
  for (int i = store + 1; i <= at; i++)
    is_quiet &= code[i].first_source == NOWHERE && code[i].flow == FLOW_NEXT &&
                !(code[i].writes & PLACE_BIT(slot->place)) &&
                (!code[i].is_store || scan_function_on_stack(function, &code[i].out));
  LIST_EACH(each, function->code) {
    const scan_operand *address = each->is_store ? &each->out : &each->last;
    bool escapes = each->mnemonic == ZYDIS_MNEMONIC_LEA || address->index != PLACE_NONE;
    is_private &= !(address->type == OPERAND_MEMORY && address->place == PLACE_RBP && escapes &&
                    address->number < slot->number + slot->size);
  }
  return is_quiet || is_private;
}

static bool inputs_are_constant(scan_search *search, int at, int depth);

static bool is_constant(scan_search *search, int at, const scan_operand *operand, int depth) {
  const scan_function *function = search->function;
  if (is_absolute(operand)) {
    const scan_section *section =
        scan_image_section(function->image, (uint64_t)operand->number, operand->size);
    return section && section->bytes && !section->is_writable;
  }
  const bool is_slot = scan_function_on_stack(function, operand);
  const int writer =
      is_slot || operand->type == OPERAND_REGISTER ? find_writer(search, at, operand) : NOWHERE;
  if (writer == NOWHERE)
    return false;
  const scan_operand *written = &function->code.items[writer].out;
  if (is_slot && (written->number != operand->number || written->size < operand->size ||
                  !slot_is_kept(function, writer, at, operand)))
    return false;
  return written->size >= sizeof(float) && inputs_are_constant(search, writer, depth + 1);
}

static bool inputs_are_constant(scan_search *search, int at, int depth) {
  const scan_instruction *instruction = &search->function->code.items[at];
  const scan_operand *first = &instruction->first, *last = &instruction->last;
  const enum fpe_doing operation = instruction->meaning.operation;
  if (depth == DEEPEST_CONSTANT || instruction->mask != PLACE_NONE)
    return false;
  if ((operation == DO_XOR || instruction->mnemonic == ZYDIS_MNEMONIC_XOR) &&
      first->type == OPERAND_REGISTER && last->type == OPERAND_REGISTER &&
      first->place == last->place)
    return true;
  if (operation == DO_OTHER || (instruction->is_store && operation > DO_MOVE_LOW) ||
      (last->type == OPERAND_MEMORY && !is_constant(search, at, last, depth)))
    return false;
  for (int place = 0; place < PLACE_FLAGS; place++)
    if ((instruction->reads & PLACE_BIT(place)) &&
        !is_constant(search, at, &(scan_operand){.type = OPERAND_REGISTER, .place = (uint8_t)place},
                     depth))
      return false;
  return true;
}

/* A compiler also arrives at constants by following a test: on the path where n is 0, sum / n
 * becomes 0 / 0. So there must be no way through the function but by the instruction. */
static bool is_unavoidable(const scan_function *function, int at, arena *memory) {
  const int count = (int)function->code.count;
  bool *seen = ARENA_NEW(memory, bool, count + 1);
  int *pending = ARENA_NEW(memory, int, count + 1), pending_count = 1;
  while (pending_count)
    for (int i = pending[--pending_count]; i != at && !seen[i]; i++) {
      const scan_instruction *each = &function->code.items[i];
      if (i == count || each->flow == FLOW_RETURN || each->flow == FLOW_STOP)
        return false;
      seen[i] = true;
      if (each->flow == FLOW_JUMP || each->flow == FLOW_BRANCH) {
        if (each->target == NOWHERE)
          return false;
        pending[pending_count++] = each->target;
      }
      if (each->flow == FLOW_JUMP)
        break;
    }
  return true;
}

/* Or else each test on the way is of a global flag that the function itself sets. */
static bool runs_on_first_use(scan_search *search, int at) {
  const scan_function *function = search->function;
  const scan_instruction *code = function->code.items;
  bool is_entered_from_later = false;
  for (int i = at + 1; i < (int)function->code.count; i++)
    is_entered_from_later |=
        code[i].target != NOWHERE && code[i].target <= at && code[i].flow == FLOW_BRANCH;
  for (int i = 0; i < (is_entered_from_later ? (int)function->code.count : at); i++) {
    if (code[i].flow != FLOW_BRANCH)
      continue;
    const int test =
        find_writer(search, i, &(scan_operand){.type = OPERAND_REGISTER, .place = PLACE_FLAGS});
    if (test == NOWHERE ||
        (code[test].mnemonic != ZYDIS_MNEMONIC_TEST && code[test].mnemonic != ZYDIS_MNEMONIC_CMP))
      return false;
    const scan_operand *flag = &code[test].first;
    if (code[test].last.type != OPERAND_IMMEDIATE && code[test].last.place != flag->place)
      return false;
    const int load = flag->type == OPERAND_REGISTER ? find_writer(search, test, flag) : NOWHERE;
    flag = load == NOWHERE ? flag : &code[load].last;
    bool is_set_here = false;
    LIST_EACH(store, function->code)
      is_set_here |= store->is_store && is_absolute(&store->out) && is_absolute(flag) &&
                     store->out.number == flag->number && store->last.type == OPERAND_IMMEDIATE &&
                     store->last.number != 0;
    if (!is_set_here)
      return false;
  }
  return true;
}

static bool is_deliberate(const scan_function *function, int at, arena *memory) {
  /* A jump table may lead anywhere. */
  LIST_EACH(each, function->code)
    if (each->flow == FLOW_JUMP && each->out.type != OPERAND_IMMEDIATE && !is_absolute(&each->out))
      return false;
  scan_search search = scan_search_create(function, memory);
  return function->code.items[at].meaning.operation >= DO_ADD &&
         inputs_are_constant(&search, at, 0) &&
         (is_unavoidable(function, at, memory) || runs_on_first_use(&search, at));
}

bool scan_is_deliberate(const char *path, uint64_t address) {
  arena *memory = arena_create();
  scan_file file;
  scan_function function;
  const int at = scan_file_open(&file, path, memory)
                     ? scan_file_decode_at(&file, address, &function, memory)
                     : NOWHERE;
  const bool answer = at != NOWHERE && is_deliberate(&function, at, memory);
  scan_file_close(&file);
  arena_destroy(memory);
  return answer;
}
