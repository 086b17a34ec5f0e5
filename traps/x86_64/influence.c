#include "traps/x86_64/influence.h"

#include <string.h>
#include <sys/param.h>

enum { ARITHMETIC_FLAGS = 0x8d5, X87_CONDITION_CODES = 0x4700, WORD_COUNT = FPE_VECTOR_SIZE / 8 };

typedef union {
  uint8_t bytes[FPE_VECTOR_SIZE];
  uint64_t words[WORD_COUNT];
} contents;

// Which operand selects among the bits, in the forms that have no immediate for it.
enum selector { SELECT_NONE, SELECT_FIRST, SELECT_SECOND, SELECT_LAST, SELECT_MASK };

// The instructions that only move bits or combine them bit by bit, by how their mnemonics begin.
static const struct {
  enum selector selector;
  const char *prefixes;
} movers[] = {
    {SELECT_NONE, "mov pmovm pmovsx pmovzx pmovb pmovw pmovd pmovq maskmov pmaskmov lddqu cmov set "
                  "xchg bswap cdq cqo cwd and or xor not test pand por pxor pternlog ptest blend "
                  "pblend shuf unpck punpck align palignr insert pinsr extract pextr broadcast "
                  "pbroadcast kand kor kxor kxnor knot kmov kshift ktest kunpck"},
    {SELECT_LAST, "shl shr sar rol ror bt psll psrl psra pshuf permil"},
    {SELECT_FIRST, "permi2"},
    {SELECT_SECOND, "perm"},
    {SELECT_MASK, "compress pcompress expand pexpand"},
};

// Two ordinary numbers, in any format of up to eight bytes.
static const uint64_t neutral = 0x3f3f3f3f3f3f3f3f, other_neutral = 0x4040404040404040;

// Values for the marked bits. They reach each class of number, and each condition on the flags.
static const uint64_t patterns[] = {
    0,
    UINT64_MAX,
    0x3f3f3f3f3f3f3f3f,
    0xbfbfbfbfbfbfbfbf,
    0x7ff000007f800000, // read as two floats or one double, these and the next are
    0x7ff0000000000000, //   infinities and signalling NaNs,
    0xfff0000000000000,
    0xff8000017f800001,
    0xff800000ff800000,
    0x7f8000007f800000,
    0x0000000100000001, // subnormal numbers,
    0x8000000000000000, // and negative zeros
    0x8000000080000000,
};
enum { PATTERN_COUNT = sizeof patterns / sizeof *patterns, MAX_COMBINED = 4 };

bool fpe_any_marked(const void *marks, size_t size) {
  const uint8_t *bytes = marks;
  return size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

// Preparing.

static bool begins_with_any(const char *name, const char *prefixes) {
  while (*prefixes) {
    size_t length = strcspn(prefixes, " ");
    if (strncmp(name, prefixes, length) == 0)
      return true;
    prefixes += length + (prefixes[length] == ' ');
  }
  return false;
}

static bool find_mover(const struct fpe_instruction *instruction, enum selector *selector) {
  for (size_t i = 0; i < sizeof movers / sizeof *movers; i++)
    if (begins_with_any(fpe_instruction_name(instruction), movers[i].prefixes)) {
      *selector = movers[i].selector;
      return true;
    }
  return instruction->info.meta.category == ZYDIS_CATEGORY_COND_BR;
}

static bool is_selector(const struct fpe_instruction *instruction, enum selector selector, int i) {
  const int last = instruction->info.operand_count_visible - 1;
  const ZydisOperandEncoding encoding = instruction->operands[i].encoding;
  if (selector == SELECT_NONE || instruction->operands[last].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return false;
  return selector == SELECT_FIRST    ? i == 0
         : selector == SELECT_SECOND ? encoding == ZYDIS_OPERAND_ENCODING_NDSNDD
         : selector == SELECT_MASK   ? encoding == ZYDIS_OPERAND_ENCODING_MASK
                                     : i == last;
}

static void add_place(struct fpe_influence *influence, struct fpe_place place) {
  struct fpe_place *known = influence->places;
  while (known < influence->places + influence->place_count &&
         known->offsets[0] != place.offsets[0])
    known++;
  if (known == influence->places + influence->place_count)
    influence->places[influence->place_count++] = place;
  known->is_selector |= place.is_selector;
  known->read_size = MAX(known->read_size, place.read_size);
  known->written_size = MAX(known->written_size, place.written_size);
}

static void add_register(const struct fpe_machine *machine, struct fpe_influence *influence,
                         ZydisRegister reg, struct fpe_place place) {
  const ZydisRegisterClass class = ZydisRegisterGetClass(reg);
  const bool is_vector = class >= ZYDIS_REGCLASS_XMM && class <= ZYDIS_REGCLASS_ZMM;
  if (class >= ZYDIS_REGCLASS_GPR8 && class <= ZYDIS_REGCLASS_GPR64)
    reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
  place.kind = class == ZYDIS_REGCLASS_MASK    ? FPE_PLACE_MASK
               : class == ZYDIS_REGCLASS_FLAGS ? FPE_PLACE_FLAGS
                                               : FPE_PLACE_DATA;
  for (size_t chunk = 0; chunk < (is_vector ? 4 : 1); chunk++) {
    ptrdiff_t offset = fpe_machine_locate(machine, reg, 16 * chunk);
    if (offset < 0)
      break;
    place.offsets[chunk] = (int16_t)offset;
    place.size += is_vector ? 16 : class == ZYDIS_REGCLASS_X87 ? 10 : 8;
  }
  if (place.size)
    add_place(influence, place);
}

static void add_memory(struct fpe_influence *influence, size_t size, struct fpe_place place) {
  place.size = (uint8_t)size;
  for (size_t chunk = 0; chunk < 4; chunk++)
    place.offsets[chunk] = (int16_t)(offsetof(struct fpe_registers, operand) + 16 * chunk);
  add_place(influence, place);
}

static struct fpe_place describe_place(const struct fpe_instruction *instruction,
                                       const ZydisDecodedOperand *operand) {
  const bool is_second_byte = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                              operand->reg.value >= ZYDIS_REGISTER_AH &&
                              operand->reg.value <= ZYDIS_REGISTER_BH;
  const uint8_t size = is_second_byte          ? 2
                       : operand->element_size ? (operand->element_size + 7) / 8
                                               : FPE_VECTOR_SIZE;
  // Zydis gives the older forms of these the element size of their sources.
  const bool packs = strncmp(fpe_instruction_name(instruction), "pack", 4) == 0;
  return (struct fpe_place){
      .read_size = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? size : 0,
      .written_size = !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ? 0
                      : packs                                               ? 1
                                                                            : size};
}

bool fpe_influence_prepare(const struct fpe_machine *machine,
                           const struct fpe_instruction *instruction,
                           struct fpe_influence *influence) {
  const ZydisDecodedInstruction *info = &instruction->info;
  enum selector selector = SELECT_NONE;
  *influence = (struct fpe_influence){
      .moves_bits = find_mover(instruction, &selector),
      .is_x87 = info->meta.category == ZYDIS_CATEGORY_X87_ALU ||
                info->meta.category == ZYDIS_CATEGORY_FCMOV,
      .written_flags = (info->cpu_flags->modified | info->cpu_flags->undefined) & ARITHMETIC_FLAGS};
  if (!fpe_execute_prepare(instruction, &influence->code))
    return false;
  if (influence->is_x87) { // a push or a pop renames every register
    for (ZydisRegister reg = ZYDIS_REGISTER_ST0; reg <= ZYDIS_REGISTER_ST7; reg++)
      add_register(machine, influence, reg,
                   (struct fpe_place){.read_size = 10, .written_size = 10});
    add_place(influence, (struct fpe_place){.kind = FPE_PLACE_X87_STATUS,
                                            .offsets = {FPE_XSAVE_X87_STATUS},
                                            .size = 2,
                                            .written_size = 2});
  }
  if (info->meta.category == ZYDIS_CATEGORY_COND_BR)
    add_memory(influence, 1, (struct fpe_place){.written_size = 1});
  for (int i = 0; i < info->operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    struct fpe_place place = describe_place(instruction, operand);
    place.is_selector = is_selector(instruction, selector, i);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
      if (operand->encoding != ZYDIS_OPERAND_ENCODING_MASK ||
          operand->reg.value != ZYDIS_REGISTER_K0)
        add_register(machine, influence, operand->reg.value, place);
    } else if (operand == fpe_instruction_memory(instruction)) {
      add_memory(influence, operand->size / 8, place);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) { // of `lea`
      place = (struct fpe_place){.read_size = instruction->operands[0].size / 8};
      add_register(machine, influence, operand->mem.base, place);
      add_register(machine, influence, operand->mem.index, place);
    }
  }
  return true;
}

// Experiments.

static size_t chunk_size(const struct fpe_place *place, size_t start) {
  return place->size - start < 16 ? place->size - start : 16;
}

static contents get(const struct fpe_place *place, const struct fpe_registers *registers) {
  contents value = {0};
  for (size_t start = 0; start < place->size; start += 16)
    memcpy(value.bytes + start, (const uint8_t *)registers + place->offsets[start / 16],
           chunk_size(place, start));
  return value;
}

static void put(const struct fpe_place *place, struct fpe_registers *registers,
                const contents *value) {
  for (size_t start = 0; start < place->size; start += 16)
    memcpy(fpe_registers_at(registers, place->offsets[start / 16]), value->bytes + start,
           chunk_size(place, start));
}

static bool is_marked(const contents *marks) {
  uint64_t any = 0;
  for (int word = 0; word < WORD_COUNT; word++)
    any |= marks->words[word];
  return any;
}

// Spreads each mark over its whole element.
static void widen(const struct fpe_place *place, size_t step, contents *marks) {
  if (place->kind != FPE_PLACE_DATA || !step)
    return;
  for (size_t start = 0; start < place->size; start += step) {
    const size_t size = place->size - start < step ? place->size - start : step;
    if (fpe_any_marked(marks->bytes + start, size))
      memset(marks->bytes + start, 0xff, size);
  }
}

static void unmark_empty_x87_registers(const struct fpe_registers *registers,
                                       struct fpe_registers *marks) {
  const unsigned top = fpe_registers_word(registers, FPE_XSAVE_X87_STATUS) >> 11;
  for (size_t i = 0; i < 8; i++)
    if (!(registers->xsave[FPE_XSAVE_X87_TAGS] >> (top + i) % 8 & 1))
      memset(marks->xsave + FPE_XSAVE_ST + 16 * i, 0, 16);
}

static void mark_flags(const struct fpe_influence *influence, const struct fpe_place *place,
                       contents *marks, bool all_written) {
  if (place->kind == FPE_PLACE_X87_STATUS)
    marks->words[0] = marks->words[0] & X87_CONDITION_CODES ? X87_CONDITION_CODES : 0;
  else if (place->kind == FPE_PLACE_FLAGS)
    marks->words[0] =
        (marks->words[0] & ARITHMETIC_FLAGS) | (all_written ? influence->written_flags : 0);
}

void fpe_influence_mark_results(const struct fpe_influence *influence,
                                struct fpe_registers *marks) {
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    if (!place->written_size)
      continue;
    contents all;
    memset(&all, 0xff, sizeof all);
    mark_flags(influence, place, &all, true);
    put(place, marks, &all);
  }
}

struct experiment {
  const struct fpe_influence *influence;
  contents inputs[FPE_MAX_PLACES], input_marks[FPE_MAX_PLACES];
  contents first_outputs[FPE_MAX_PLACES], changes[FPE_MAX_PLACES];
  struct fpe_registers registers;
};

// First every marked place takes each pattern; then the places take two values in each combination.
static uint64_t choose_pattern(const struct fpe_influence *influence, int run, int marked_index) {
  if (run < PATTERN_COUNT)
    return patterns[run];
  const bool is_high = (run - PATTERN_COUNT + 1) >> marked_index % MAX_COMBINED & 1;
  if (influence->moves_bits)
    return is_high ? UINT64_MAX : 0;
  return is_high ? other_neutral : neutral;
}

static bool run_once(struct experiment *experiment, const struct fpe_registers *registers,
                     int run) {
  const struct fpe_influence *influence = experiment->influence;
  experiment->registers = *registers;
  for (int i = 0, marked_index = 0; i < influence->place_count; i++) {
    const contents *marks = &experiment->input_marks[i];
    const uint64_t pattern = choose_pattern(influence, run, marked_index);
    marked_index += is_marked(marks);
    contents value = experiment->inputs[i];
    for (int word = 0; word < WORD_COUNT; word++)
      value.words[word] ^= (value.words[word] ^ pattern) & marks->words[word];
    put(&influence->places[i], &experiment->registers, &value);
  }
  if (fpe_execute(&influence->code, &experiment->registers))
    return false;
  for (int i = 0; i < influence->place_count; i++) {
    const contents value = get(&influence->places[i], &experiment->registers);
    if (run == 0)
      experiment->first_outputs[i] = value;
    for (int word = 0; word < WORD_COUNT; word++)
      experiment->changes[i].words[word] |=
          value.words[word] ^ experiment->first_outputs[i].words[word];
  }
  return true;
}

static void keep_changes(struct experiment *experiment, struct fpe_registers *marks) {
  const struct fpe_influence *influence = experiment->influence;
  // Flags describe a result, or a difference, which no set of patterns is sure to make zero.
  bool flags_depend = false;
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    const contents *changes = &experiment->changes[i];
    if (place->kind == FPE_PLACE_FLAGS)
      flags_depend |= !influence->moves_bits && (changes->words[0] & influence->written_flags);
    else if (!influence->is_x87)
      flags_depend |= fpe_any_marked(changes, place->written_size);
  }
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    if (!place->written_size)
      continue;
    if (!influence->moves_bits)
      widen(place, place->written_size, &experiment->changes[i]);
    mark_flags(influence, place, &experiment->changes[i], flags_depend);
    put(place, marks, &experiment->changes[i]);
  }
  if (influence->is_x87)
    unmark_empty_x87_registers(&experiment->registers, marks);
}

static bool touches_marks(const struct fpe_influence *influence,
                          const struct fpe_registers *marks) {
  for (int i = 0; i < influence->place_count; i++) {
    const contents place_marks = get(&influence->places[i], marks);
    if (is_marked(&place_marks))
      return true;
  }
  return false;
}

int fpe_influence_apply(const struct fpe_influence *influence,
                        const struct fpe_registers *registers, struct fpe_registers *marks) {
  if (!touches_marks(influence, marks))
    return 0;
  struct experiment experiment = {.influence = influence};
  bool is_exhaustive = true;
  int marked_count = 0;
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    experiment.inputs[i] = get(place, registers);
    experiment.input_marks[i] = get(place, marks);
    if (is_marked(&experiment.input_marks[i])) {
      marked_count++;
      is_exhaustive &= !place->is_selector;
    }
    if (influence->moves_bits)
      continue;
    widen(place, place->read_size, &experiment.input_marks[i]);
    // Our NaN outranks every other on the x87, which thus needs no neutral operands.
    if (place->kind == FPE_PLACE_DATA && !influence->is_x87)
      memset(&experiment.inputs[i], (uint8_t)neutral, sizeof(contents));
  }
  const int run_count =
      PATTERN_COUNT + (1 << (marked_count < MAX_COMBINED ? marked_count : MAX_COMBINED)) - 1;
  for (int run = 0; run < run_count && is_exhaustive; run++)
    is_exhaustive = run_once(&experiment, registers, run);
  if (is_exhaustive)
    keep_changes(&experiment, marks);
  else
    fpe_influence_mark_results(influence, marks);
  return run_count;
}
