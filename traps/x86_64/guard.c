// A proof follows one lane's result as a trail does, and by the same rules. But it doubts all
// memory and every register that the guard does not name, and takes both ways at a branch that it
// doubts.
#include "traps/x86_64/guard.h"

#include "common/exceptions.h"
#include "common/follow/overlay.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_STEPS = 2000, // of one proof, over all paths
  MAX_FORKS = 64,
  VECTORS = 32,
  MASKS = 8,
  CANDIDATES = VECTORS + MASKS + 1,
  RESULT_VECTORS = 4, // the most in which any compiler returns a value
};

struct input {
  struct fpe_register_name name;
  uint64_t value;
};

struct proof {
  struct fpe_registers layers[FPE_LAYERS], scratch;
  // The ways on from doubtful branches. All is doubtful there, so the marks are the whole state.
  struct fork {
    struct fpe_registers marks;
    uint64_t address;
  } forks[MAX_FORKS];
  size_t fork_count;
  int steps_left;
  struct fpe_pursuit *pursuit;
  const struct fpe_fault_site *site;
  size_t lane_size, returned_vectors;
};

static uint8_t *vector_at(const struct proof *proof, struct fpe_registers *layer, size_t number,
                          size_t byte) {
  const ptrdiff_t offset = fpe_registers_locate_vector(proof->site->machine->fault, number, byte);
  return offset < 0 ? NULL : fpe_registers_at(layer, offset);
}

// Reads an input's part of a layer, and unless `value` is NULL also writes it.
static uint64_t input_access(const struct proof *proof, struct fpe_registers *layer,
                             struct fpe_register_name name, size_t lane, const uint64_t *value) {
  const ptrdiff_t mask = fpe_registers_locate_mask(proof->site->machine->fault, name.number);
  uint8_t *place = name.file == FPE_FILE_FLAGS ? (uint8_t *)&layer->flags
                   : name.file == FPE_FILE_VECTOR
                       ? vector_at(proof, layer, name.number, lane * proof->lane_size)
                   : mask < 0 ? NULL
                              : fpe_registers_at(layer, mask);
  const size_t size = name.file == FPE_FILE_VECTOR ? proof->lane_size : sizeof(uint64_t);
  const size_t shift = name.file == FPE_FILE_MASK ? lane : 0;
  const uint64_t bits = name.file == FPE_FILE_MASK    ? 1
                        : name.file == FPE_FILE_FLAGS ? FPE_ARITHMETIC_FLAGS
                                                      : UINT64_MAX;
  uint64_t word = 0;
  if (!place)
    return 0;
  memcpy(&word, place, size);
  if (value)
    memcpy(place, &(uint64_t){(word & ~(bits << shift)) | *value << shift}, size);
  return word >> shift & bits;
}

static bool is_gone(const struct proof *proof) {
  return !fpe_any_marked(&proof->layers[FPE_MARKS], offsetof(struct fpe_registers, rip));
}

static bool general_is_marked(const struct proof *proof) {
  return fpe_any_marked(proof->layers[FPE_MARKS].general, sizeof proof->layers->general);
}

// Returns false if a mark reaches memory or an address.
static bool compute(struct proof *proof, const struct fpe_step *step) {
  struct fpe_registers *marks = &proof->layers[FPE_MARKS], *doubts = &proof->layers[FPE_DOUBTS];
  if (step->memory.size && general_is_marked(proof))
    return false;
  memset(doubts->operand, 0xff, sizeof doubts->operand);
  struct fpe_knowledge known = {proof->layers, doubts, &proof->scratch};
  fpe_influence_apply(&step->influence, &known, marks);
  known.doubts = NULL;
  fpe_influence_apply(&step->influence, &known, doubts);
  step->influence.code(&proof->layers[FPE_VALUES]);
  return !fpe_any_marked(marks->operand, sizeof marks->operand);
}

static bool fork_add(struct proof *proof, uint64_t address) {
  const struct fpe_registers *marks = &proof->layers[FPE_MARKS];
  for (const struct fork *fork = proof->forks; fork < proof->forks + proof->fork_count; fork++)
    if (fork->address == address &&
        !memcmp(&fork->marks, marks, offsetof(struct fpe_registers, rip)))
      return true;
  if (proof->fork_count == MAX_FORKS)
    return false;
  proof->forks[proof->fork_count++] = (struct fork){*marks, address};
  return true;
}

// The function has written each marked register, so its caller can read one only as its result.
static bool may_return(struct proof *proof) {
  for (size_t number = 0; number < proof->returned_vectors; number++)
    for (size_t byte = 0; byte < FPE_VECTOR_SIZE; byte += 16) {
      const uint8_t *marks = vector_at(proof, &proof->layers[FPE_MARKS], number, byte);
      if (marks && fpe_any_marked(marks, 16))
        return false;
    }
  return !general_is_marked(proof) && !(proof->layers[FPE_MARKS].flags & FPE_ARITHMETIC_FLAGS &&
                                        proof->returned_vectors == RESULT_VECTORS);
}

static void vectors_zero(struct proof *proof, size_t start) {
  for (size_t layer = 0; layer < FPE_LAYERS; layer++)
    for (size_t number = 0; number < 16; number++)
      for (size_t byte = start; byte < FPE_VECTOR_SIZE; byte += 16) {
        uint8_t *part = vector_at(proof, &proof->layers[layer], number, byte);
        if (part)
          memset(part, 0, 16);
      }
}

// Up to where the marks are gone, the function returns, or the path forks.
static bool path_holds(struct proof *proof, uint64_t address) {
  struct fpe_registers *values = &proof->layers[FPE_VALUES], *doubts = &proof->layers[FPE_DOUBTS];
  while (!is_gone(proof)) {
    const struct fpe_step *step = fpe_pursuit_step_at(proof->pursuit, address);
    if (!step || proof->steps_left-- == 0)
      return false;
    const struct fpe_influence *influence = &step->influence;
    address += step->length;
    switch (step->kind) {
    case FPE_STEP_NOTHING:
      break;
    case FPE_STEP_COMPUTE:
      if (!compute(proof, step))
        return false;
      break;
    case FPE_STEP_BRANCH:
      if (!influence->read_flags || (proof->layers[FPE_MARKS].flags & influence->read_flags))
        return false;
      if (doubts->flags & influence->read_flags)
        return fork_add(proof, address) && fork_add(proof, (uint64_t)influence->immediate);
      influence->code(values);
      address = values->operand[0] ? (uint64_t)influence->immediate : address;
      break;
    case FPE_STEP_JUMP:
      if (influence->places[0].kind != FPE_PLACE_IMMEDIATE)
        return false;
      address = (uint64_t)influence->immediate;
      break;
    case FPE_STEP_PUSH:
    case FPE_STEP_POP:
    case FPE_STEP_LEAVE:
    case FPE_STEP_SET:
      if (general_is_marked(proof))
        return false;
      memset(doubts->general, 0xff, sizeof doubts->general);
      break;
    case FPE_STEP_ZERO_VECTORS:
      vectors_zero(proof, (size_t)influence->immediate);
      break;
    default:
      return step->kind == FPE_STEP_RETURN && may_return(proof);
    }
  }
  return true;
}

static bool lane_is_proven(struct proof *proof, size_t lane, const struct input *inputs,
                           size_t count) {
  struct fpe_registers *values = &proof->layers[FPE_VALUES];
  struct fpe_registers *marks = &proof->layers[FPE_MARKS], *doubts = &proof->layers[FPE_DOUBTS];
  *values = proof->scratch = proof->site->machine->registers;
  fpe_registers_mask_exceptions(values);
  fpe_registers_mask_exceptions(&proof->scratch);
  memset(marks, 0, sizeof *marks);
  memset(doubts, 0xff, sizeof *doubts);
  for (size_t i = 0; i < count; i++) {
    input_access(proof, values, inputs[i].name, lane, &inputs[i].value);
    input_access(proof, doubts, inputs[i].name, lane, &(uint64_t){0});
  }
  const struct fpe_step *step =
      fpe_pursuit_step_at(proof->pursuit, proof->site->instruction->address);
  if (!step || step->kind != FPE_STEP_COMPUTE || step->memory.is_written || !compute(proof, step))
    return false;
  fpe_influence_mark(&step->influence, UINT64_C(1) << lane, marks);
  fpe_influence_mark(&step->influence, UINT64_MAX, doubts);
  proof->fork_count = 0;
  proof->steps_left = MAX_STEPS;
  bool holds = path_holds(proof, step->address + step->length);
  for (size_t i = 0; holds && i < proof->fork_count; i++) {
    *marks = proof->forks[i].marks;
    memset(doubts, 0xff, sizeof *doubts);
    holds = path_holds(proof, proof->forks[i].address);
  }
  return holds;
}

// From all registers as they are in a lane that faulted, leaves out each that the proof can spare.
// Gives how many are left, or more than there are if no proof holds.
static size_t inputs_find(struct proof *proof, size_t lane, struct input *inputs) {
  proof->scratch = proof->site->machine->registers;
  for (size_t i = 0; i < CANDIDATES; i++) {
    const struct fpe_register_name name = {i < VECTORS           ? FPE_FILE_VECTOR
                                           : i < VECTORS + MASKS ? FPE_FILE_MASK
                                                                 : FPE_FILE_FLAGS,
                                           i < VECTORS + MASKS ? i % VECTORS : 0};
    inputs[i] = (struct input){name, input_access(proof, &proof->scratch, name, lane, NULL)};
  }
  size_t count = CANDIDATES;
  if (!lane_is_proven(proof, lane, inputs, count))
    return count + 1;
  for (size_t i = 0; i < count && i <= FPE_GUARD_INPUTS;) {
    const struct input spared = inputs[i];
    inputs[i] = inputs[count - 1];
    if (lane_is_proven(proof, lane, inputs, count - 1))
      count--;
    else
      inputs[i++] = spared;
  }
  return count;
}

struct search {
  struct proof *proof;
  struct fpe_guard guard;
};

static void guard_search(void *argument) {
  struct search *search = argument;
  struct proof *proof = search->proof;
  const struct fpe_lanes *lanes = proof->site->lanes;
  struct input inputs[CANDIDATES];
  const size_t count = inputs_find(proof, (size_t)lanes->faulting[0].index, inputs);
  if (count > FPE_GUARD_INPUTS)
    return;
  struct fpe_guard guard = {.lane_count = (uint8_t)lanes->operation.lane_count,
                            .lane_size = (uint8_t)proof->lane_size};
  for (size_t i = 0; i < count; i++) {
    guard.inputs[i] = inputs[i].name;
    guard.values[i] = inputs[i].value;
  }
  for (size_t lane = 0; lane < guard.lane_count; lane++)
    if (lane_is_proven(proof, lane, inputs, count))
      guard.proven_lanes |= 1U << lane;
  search->guard = guard;
}

// Whether the lanes that fault can be told from the result.
static bool faults_show(const struct fpe_lanes *lanes) {
  const struct fpe_operation *operation = &lanes->operation;
  return operation->lane_count == 1 ||
         (operation->shape <= FPE_SHAPE_ALTERNATING && !operation->is_conversion &&
          operation->family != FPE_FAMILY_COMPARISON &&
          ((unsigned)lanes->raised & (TRAP_INVALID | TRAP_DIVIDE_BY_ZERO | TRAP_OVERFLOW)));
}

struct fpe_guard fpe_guard_find(struct fpe_pursuit *pursuit, const struct fpe_fault_site *site,
                                struct fpe_returned returned, bool returns_nothing) {
  const struct fpe_lanes *lanes = site->lanes;
  if (lanes->unit != FPE_UNIT_VECTOR || !lanes->count || !faults_show(lanes) ||
      (lanes->operation.format != FPE_FLOAT && lanes->operation.format != FPE_DOUBLE))
    return (struct fpe_guard){0};
  struct search search = {.proof = aligned_alloc(_Alignof(struct proof), sizeof(struct proof))};
  if (search.proof) {
    search.proof->pursuit = pursuit;
    search.proof->site = site;
    search.proof->lane_size = fpe_format_size(lanes->operation.format);
    search.proof->returned_vectors = returns_nothing ? 0
                                     : returned.size ? returned.is_float
                                                     : RESULT_VECTORS;
    fpe_execute_guarded(guard_search, &search);
  }
  free(search.proof);
  return search.guard;
}

struct fpe_outcome fpe_outcome_of(const struct fpe_instruction *instruction) {
  const ZydisDecodedOperand *result = &instruction->operands[0];
  struct fpe_outcome outcome = {.result.file = FPE_FILE_FLAGS};
  for (int i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    const ZydisRegister reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value : 0;
    const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    const bool is_vector =
        class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM;
    // Only 16 bits of a mask are saved, and comparisons of halves have more.
    if (class == ZYDIS_REGCLASS_MMX || class == ZYDIS_REGCLASS_X87 ||
        instruction->info.meta.category == ZYDIS_CATEGORY_X87_ALU ||
        instruction->info.mnemonic == ZYDIS_MNEMONIC_VCMPPH || reg == ZYDIS_REGISTER_RSP ||
        reg == ZYDIS_REGISTER_ESP)
      return (struct fpe_outcome){0};
    const uint8_t width = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
    if (instruction->info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
      outcome.width = is_vector && width > outcome.width ? width : outcome.width ?: 16;
    if (operand == result && reg && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
      outcome.result = (struct fpe_register_name){is_vector                      ? FPE_FILE_VECTOR
                                                  : class == ZYDIS_REGCLASS_MASK ? FPE_FILE_MASK
                                                                                 : FPE_FILE_GENERAL,
                                                  (uint8_t)ZydisRegisterGetId(reg)};
  }
  return outcome;
}
