#include "traps/x86_64/dummy.h"

#include "traps/x86_64/lowering.h"

enum { MOST_INSTRUCTIONS = 4096 };

enum effect { LEAVES, READS, DROPS };

struct search {
  size_t count;
  uint64_t addresses[MOST_INSTRUCTIONS];
};

static void search_add(struct search *search, uint64_t address) {
  for (size_t i = 0; i < search->count; i++)
    if (search->addresses[i] == address)
      return;
  if (search->count < MOST_INSTRUCTIONS)
    search->addresses[search->count++] = address;
}

static bool lower_at(const struct fpe_machine *machine, uint64_t address, struct fpe_step *step) {
  uint8_t bytes[FPE_MAX_INSTRUCTION_SIZE];
  const size_t size = machine->read(machine->context, address, bytes, sizeof bytes);
  struct fpe_instruction instruction;
  if (!fpe_instruction_decode(&instruction, address, bytes, size))
    return false;
  fpe_step_lower(machine, &instruction, step);
  return step->kind != FPE_STEP_UNSUPPORTED;
}

static enum effect effect_on_x87_top(const struct fpe_step *step) {
  const bool only_pops = step->bytes[0] == 0xdd && step->bytes[1] == 0xd8; // fstp st0
  return step->influence.rule != FPE_RULE_X87 ? LEAVES : only_pops ? DROPS : READS;
}

// Arithmetic that only keeps the upper lanes of a register does not read the scalar in it.
static enum effect effect_on_vector(const struct fpe_step *step, int offset) {
  const struct fpe_influence *influence = &step->influence;
  const bool has_sources = influence->rule != FPE_RULE_SPREAD && influence->rule != FPE_RULE_COPY;
  const int first_source = has_sources ? influence->place_count - influence->source_count : 0;
  enum effect effect = LEAVES;
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    if (place->kind != FPE_PLACE_VECTOR || place->offsets[0] != offset)
      continue;
    if (place->is_read && i >= first_source)
      return READS;
    effect = place->is_written ? DROPS : effect;
  }
  return effect;
}

// What a register holds after a call is the callee's, so a path goes into a call and never back.
static void add_successors(struct search *search, const struct fpe_step *step) {
  const bool leaves = step->kind == FPE_STEP_JUMP || step->kind == FPE_STEP_CALL;
  if (step->kind == FPE_STEP_BRANCH ||
      (leaves && step->influence.places[0].kind == FPE_PLACE_IMMEDIATE))
    search_add(search, (uint64_t)step->influence.immediate);
  if (!leaves && step->kind != FPE_STEP_RETURN)
    search_add(search, step->address + step->length);
}

bool fpe_fault_may_be_dummy(const struct fpe_fault_site *site, bool returns_float) {
  struct fpe_step step;
  fpe_step_lower(site->machine, site->instruction, &step);
  const struct fpe_place result = step.influence.places[0];
  const bool is_x87 = step.influence.rule == FPE_RULE_X87;
  if (is_x87 ? site->lanes->operation.family == FPE_FAMILY_COMPARISON ||
                   fpe_operation_x87_result(site->instruction) != ZYDIS_REGISTER_ST0
             : !step.influence.is_scalar || result.kind != FPE_PLACE_VECTOR || !result.is_written)
    return false;
  const bool may_be_returned = is_x87 || (returns_float && result.offsets[0] == FPE_XSAVE_XMM);
  struct search search = {0};
  add_successors(&search, &step);
  for (size_t i = 0; i < search.count; i++) {
    if (!lower_at(site->machine, search.addresses[i], &step))
      continue;
    const enum effect effect =
        is_x87 ? effect_on_x87_top(&step) : effect_on_vector(&step, result.offsets[0]);
    if (effect == READS || (step.kind == FPE_STEP_RETURN && may_be_returned))
      return false;
    if (effect == LEAVES)
      add_successors(&search, &step);
  }
  return true;
}
