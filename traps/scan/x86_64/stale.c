/* A merge-masked load leaves some lanes of its register as they were. That is sound when the code
 * put something there first. GCC also uses it for "any value will do", and then the register, or
 * the stack slot that it is spilled to, is written by nothing but the load itself, one turn of a
 * loop earlier. */
#include "traps/scan/scan.h"

enum { MOST_COPIES = 32, LONGEST_USE = 100, VECTOR_ARGUMENTS = 8 };

/* What the register held before a load, traced through copies, spills and other masked loads. */
typedef struct history {
  int load;
  int copies[MOST_COPIES];
  int copy_count;
  bool is_carried;   /* it can come from the same load */
  bool may_be_unset; /* it can come from the caller, or from before a call */
  bool is_unset;     /* it can come from a register in which the caller passes nothing */
} history;

static bool is_vector(const scan_operand *operand) {
  return operand->type == OPERAND_REGISTER && operand->place < PLACE_MASK;
}

static bool is_merging_load(const scan_instruction *instruction) {
  return instruction->meaning.operation == DO_MOVE && !instruction->meaning.is_scalar &&
         instruction->mask != PLACE_NONE && !instruction->is_zeroing &&
         instruction->last.type == OPERAND_MEMORY;
}

static bool is_copy(const scan_instruction *instruction) {
  return instruction->meaning.operation == DO_MOVE && !instruction->meaning.is_scalar &&
         instruction->mask == PLACE_NONE;
}

static bool history_visit(history *past, int at) {
  for (int i = 0; i < past->copy_count; i++)
    if (past->copies[i] == at)
      return false;
  if (past->copy_count == MOST_COPIES)
    return false;
  past->copies[past->copy_count++] = at;
  return true;
}

static void trace(scan_search *search, history *past, int at, const scan_operand *location) {
  scan_origins origins = scan_search_origins(search, at, location);
  if (origins.reaches_entry) {
    past->may_be_unset = true;
    past->is_unset |= is_vector(location) && location->place >= VECTOR_ARGUMENTS;
  }
  for (int i = 0; i < origins.count; i++) {
    int origin = origins.writers[i];
    const scan_instruction *writer = &search->function->code.items[origin];
    if (origin == past->load)
      past->is_carried = true;
    else if (writer->flow == FLOW_CALL)
      past->may_be_unset = true;
    else if (is_merging_load(writer) && history_visit(past, origin))
      trace(search, past, origin, &writer->out);
    else if (is_copy(writer) &&
             (is_vector(&writer->last) ||
              scan_function_on_stack(search->function, &writer->last)) &&
             history_visit(past, origin))
      trace(search, past, origin, &writer->last);
  }
}

/* The first unmasked arithmetic on the loaded register or on a copy of it. */
static const scan_instruction *unmasked_reader(const scan_function *function, int at) {
  uint64_t holders = function->code.items[at].writes;
  for (int steps = 0; holders && steps < LONGEST_USE; steps++) {
    const scan_instruction *previous = &function->code.items[at];
    at = previous->flow == FLOW_JUMP ? previous->target : at + 1;
    if (previous->flow > FLOW_JUMP || at == NOWHERE || at == (int)function->code.count)
      break;
    const scan_instruction *instruction = &function->code.items[at];
    bool reads = instruction->reads & holders;
    if (reads && instruction->meaning.operation >= DO_COMPARE && !instruction->meaning.is_scalar &&
        instruction->mask == PLACE_NONE)
      return instruction;
    holders = reads && is_copy(instruction) ? holders | instruction->writes
                                            : holders & ~instruction->writes;
  }
  return NULL;
}

void scan_find_stale_lanes(scan_search *search, hazard_list *hazards) {
  for (int at = 0; at < (int)search->function->code.count; at++) {
    const scan_instruction *load = &search->function->code.items[at];
    const scan_instruction *reader =
        is_merging_load(load) ? unmasked_reader(search->function, at) : NULL;
    if (!reader)
      continue;
    history past = {.load = at};
    trace(search, &past, at, &load->out);
    if (past.is_unset || (past.is_carried && past.may_be_unset))
      hazard_add(hazards, (hazard){HAZARD_STALE_LANES, reader->address, load->address});
  }
}
