#include "common/x86_64/influence.h"

#include "common/exceptions.h"
#include "common/follow/overlay.h"

#include <string.h>

enum { WORD_COUNT = FPE_VECTOR_SIZE / 8, CHUNK = 16, X87_SIZE = 10 };

typedef union fpe_contents contents;

// Places.

contents fpe_place_get(const struct fpe_place *place, const struct fpe_registers *from) {
  contents value = {0};
  const uint8_t *base = (const uint8_t *)from;
  if (place->size % CHUNK)
    memcpy(value.bytes, base + place->offsets[0], place->size);
  else
    for (size_t start = 0; start < place->size; start += CHUNK)
      memcpy(value.bytes + start, base + place->offsets[start / CHUNK], CHUNK);
  for (size_t i = place->size; place->is_broadcast && i < sizeof value; i++)
    value.bytes[i] = value.bytes[i - place->size];
  return value;
}

void fpe_place_put(const struct fpe_place *place, struct fpe_registers *to, const contents *value) {
  if (place->size % CHUNK)
    memcpy(fpe_registers_at(to, place->offsets[0]), value->bytes, place->size);
  else
    for (size_t start = 0; start < place->size; start += CHUNK)
      memcpy(fpe_registers_at(to, place->offsets[start / CHUNK]), value->bytes + start, CHUNK);
}

static contents filled(size_t size, bool is_set) {
  contents value = {0};
  if (is_set)
    memset(value.bytes, 0xff, size);
  return value;
}

static bool is_any_set(const contents *value) {
  uint64_t any = 0;
  for (int word = 0; word < WORD_COUNT; word++)
    any |= value->words[word];
  return any;
}

static bool is_marked(const struct fpe_place *place, const struct fpe_registers *marks) {
  if (!marks)
    return false;
  const contents value = fpe_place_get(place, marks);
  return is_any_set(&value) && fpe_any_marked(value.bytes, place->width);
}

static uint64_t get_mask(const struct fpe_influence *influence, const struct fpe_registers *from) {
  uint64_t bits = 0;
  if (influence->mask && from)
    memcpy(&bits, from->xsave + influence->mask, sizeof bits);
  return bits;
}

static void put_mask(const struct fpe_influence *influence, struct fpe_registers *to,
                     uint64_t bits) {
  if (influence->mask)
    memcpy(to->xsave + influence->mask, &bits, sizeof bits);
}

static uint64_t all_elements(const struct fpe_influence *influence) {
  return influence->element_count < 64 ? (UINT64_C(1) << influence->element_count) - 1 : UINT64_MAX;
}

static void mark_elements(const struct fpe_place *place, uint64_t elements, contents *marks) {
  if (place->kind == FPE_PLACE_MASK)
    marks->words[0] |= elements;
  else
    for (; elements; elements &= elements - 1)
      memset(marks->bytes + (size_t)__builtin_ctzll(elements) * place->element, 0xff,
             place->element);
}

static void set_flags(const struct fpe_influence *influence, uint64_t marked,
                      struct fpe_registers *marks) {
  marks->flags = (marks->flags & ~influence->replaced_flags) | (marked & influence->computed_flags);
}

static bool reads_marks(const struct fpe_influence *influence, const struct fpe_registers *marks) {
  bool reads = (marks->flags & influence->read_flags) || get_mask(influence, marks);
  for (int i = 0; i < influence->place_count && !reads; i++)
    reads = influence->places[i].is_read && is_marked(&influence->places[i], marks);
  return reads;
}

// Spreading.

static void spread(const struct fpe_influence *influence, bool reads, struct fpe_registers *marks) {
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    const contents value =
        influence->is_boolean ? (contents){{reads}} : filled(place->width, reads);
    if (place->is_written)
      fpe_place_put(place, marks, &value);
  }
  set_flags(influence, reads ? UINT64_MAX : 0, marks);
}

static uint8_t *x87_register(struct fpe_registers *registers, size_t number) {
  return registers->xsave + FPE_XSAVE_ST + CHUNK * number;
}

static unsigned x87_top(const struct fpe_registers *registers) {
  return fpe_registers_word(registers, FPE_XSAVE_X87_STATUS) >> 11 & 7;
}

// The registers are saved from the top of the stack on, so a push or a pop renames them all.
void fpe_influence_apply_x87(const struct fpe_influence *influence,
                             const struct fpe_knowledge *known, bool faults,
                             struct fpe_registers *marks) {
  struct fpe_registers *after = known->scratch;
  *after = *known->values;
  influence->code(after);
  const unsigned pops = (x87_top(after) - x87_top(known->values)) % 8;
  const unsigned status = fpe_registers_word(marks, FPE_XSAVE_X87_STATUS);
  const bool reads =
      faults || reads_marks(influence, marks) || (influence->reads_x87_codes && status);
  if (influence->involves_x87_stack && (faults || fpe_any_marked(marks->xsave, FPE_XSAVE_XMM))) {
    spread(influence, true, marks);
    memset(x87_register(marks, 0), 0xff, FPE_XSAVE_XMM - FPE_XSAVE_ST);
    fpe_registers_set_word(marks, FPE_XSAVE_X87_STATUS, status | influence->x87_codes);
    return;
  }
  uint8_t before[8][CHUNK];
  memcpy(before, x87_register(marks, 0), sizeof before);
  if (influence->swaps) {
    const size_t other = (size_t)(influence->places[0].offsets[0] +
                                  influence->places[1].offsets[0] - 2 * FPE_XSAVE_ST);
    memcpy(x87_register(marks, 0), before[other / CHUNK], CHUNK);
    memcpy(x87_register(marks, other / CHUNK), before[0], CHUNK);
    return;
  }
  spread(influence, reads, marks);
  if (pops == 7) { // a push, whose result is the new top
    memset(before[7], reads ? 0xff : 0, X87_SIZE);
    if (reads && influence->replaces_top)
      memset(before[0], 0xff, X87_SIZE);
  } else {
    memcpy(before, x87_register(marks, 0), sizeof before);
  }
  for (size_t i = 0; i < 8; i++) {
    const bool is_in_use = after->xsave[FPE_XSAVE_X87_TAGS] >> (x87_top(after) + i) % 8 & 1;
    memset(x87_register(marks, i), 0, CHUNK);
    if (is_in_use)
      memcpy(x87_register(marks, i), before[(i + pops) % 8], X87_SIZE);
  }
  fpe_registers_set_word(marks, FPE_XSAVE_X87_STATUS,
                         reads ? status | influence->x87_codes : status & ~influence->x87_codes);
}

// Copies.

// Runs the instruction on the marks. The bits that steer it keep their values, and where they are
// doubtful take `guess`.
static void move_marks(const struct fpe_influence *influence, const struct fpe_knowledge *known,
                       const struct fpe_registers *marks, uint64_t guess) {
  struct fpe_registers *scratch = known->scratch;
  for (int i = 0; i < influence->place_count; i++) {
    const contents value = fpe_place_get(&influence->places[i], marks);
    fpe_place_put(&influence->places[i], scratch, &value);
  }
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    if (place->role == FPE_ROLE_DATA)
      continue;
    contents value = fpe_place_get(place, known->values);
    const contents doubts = known->doubts ? fpe_place_get(place, known->doubts) : (contents){0};
    for (int word = 0; word < WORD_COUNT; word++)
      value.words[word] ^= (value.words[word] ^ guess) & doubts.words[word];
    fpe_place_put(place, scratch, &value);
  }
  const uint64_t mask = get_mask(influence, known->values);
  put_mask(influence, scratch, mask ^ ((mask ^ guess) & get_mask(influence, known->doubts)));
  scratch->flags = known->values->flags;
  influence->code(scratch);
}

static uint64_t find_marked_elements(const struct fpe_influence *influence, const contents *marks,
                                     size_t size) {
  uint64_t elements = 0;
  for (size_t i = 0; i < influence->element_count; i++)
    for (size_t byte = 0; byte < size; byte++)
      elements |= (uint64_t)(marks->bytes[i * size + byte] != 0) << i;
  return elements;
}

static void copy(const struct fpe_influence *influence, const struct fpe_knowledge *known,
                 struct fpe_registers *marks) {
  const struct fpe_registers *doubts = known->doubts;
  const bool reads = reads_marks(influence, marks);
  uint64_t steered = get_mask(influence, marks) & all_elements(influence);
  bool has_doubt = get_mask(influence, doubts);
  bool is_lost = (marks->flags | (doubts ? doubts->flags : 0)) & influence->read_flags;
  for (int i = 0; i < influence->place_count; i++) {
    const struct fpe_place *place = &influence->places[i];
    if (place->role == FPE_ROLE_INDEX) {
      is_lost |= is_marked(place, marks) || is_marked(place, doubts);
    } else if (place->role == FPE_ROLE_CHOICE) {
      const contents choices = fpe_place_get(place, marks);
      steered |= find_marked_elements(influence, &choices, place->element);
      has_doubt |= is_marked(place, doubts);
    }
  }
  if (is_lost) {
    spread(influence, reads, marks);
    return;
  }
  contents results[FPE_MAX_PLACES] = {0};
  for (int guess = 0; guess <= has_doubt; guess++) {
    move_marks(influence, known, marks, guess ? UINT64_MAX : 0);
    for (int i = 0; i < influence->place_count; i++) {
      if (!influence->places[i].is_written)
        continue;
      const contents moved = fpe_place_get(&influence->places[i], known->scratch);
      for (int word = 0; word < WORD_COUNT; word++)
        results[i].words[word] |= moved.words[word];
    }
  }
  mark_elements(&influence->places[0], steered, &results[0]);
  for (int i = 0; i < influence->place_count; i++)
    if (influence->places[i].is_written)
      fpe_place_put(&influence->places[i], marks, &results[i]);
  const bool reaches_flags =
      influence->copies_to_carry ? known->scratch->flags & FPE_CARRY_FLAG : reads;
  set_flags(influence, reaches_flags ? UINT64_MAX : 0, marks);
}

// Logic and arithmetic.

static const struct fpe_place *source(const struct fpe_influence *influence, int number) {
  return &influence->places[influence->place_count - influence->source_count + number];
}

// A bit is marked if some values of the marked and the doubtful bits let a marked one decide it.
static contents combine_bits(const struct fpe_influence *influence, unsigned table,
                             const struct fpe_knowledge *known, const struct fpe_registers *marks) {
  const int count = influence->source_count;
  const size_t width = influence->places[0].width;
  contents marked[3], can_be[3][2], result = {0}; // by the source's bit in a row of the table
  for (int bit = 0; bit < count; bit++) {
    const struct fpe_place *place = source(influence, count - 1 - bit);
    contents value = fpe_place_get(place, known->values);
    const contents doubts = known->doubts ? fpe_place_get(place, known->doubts) : (contents){0};
    if (place->kind == FPE_PLACE_IMMEDIATE)
      value.words[0] = (uint64_t)influence->immediate;
    marked[bit] = fpe_place_get(place, marks);
    for (int word = 0; word < WORD_COUNT; word++) {
      const uint64_t open = marked[bit].words[word] | doubts.words[word];
      can_be[bit][0].words[word] = open | ~value.words[word];
      can_be[bit][1].words[word] = open | value.words[word];
    }
  }
  for (int bit = 0; bit < count; bit++)
    for (unsigned row = 0; row < 1U << count; row++) {
      if ((table >> row & 1) <= (table >> (row ^ 1U << bit) & 1))
        continue;
      for (int word = 0; word < WORD_COUNT; word++) {
        uint64_t decides = marked[bit].words[word];
        for (int other = 0; other < count; other++)
          decides &= can_be[other][row >> other & 1].words[word];
        result.words[word] |= decides;
      }
    }
  memset(result.bytes + width, 0, sizeof result - width);
  return result;
}

// Where the operands of one element of the result lie in a source; the size is 0 if elsewhere.
struct span {
  size_t start, size;
};

static struct span find_operands(const struct fpe_influence *influence, int number, size_t index) {
  const size_t size = source(influence, number)->element;
  if (influence->rule != FPE_RULE_PAIRS)
    return (struct span){index * size, size};
  // Each 16 bytes of the result take the pairs of the first source, then those of the second.
  const size_t pairs = CHUNK / 2 / size, within = index % (2 * pairs);
  return (struct span){(index - within + 2 * (within % pairs)) * size,
                       within / pairs == (size_t)number ? 2 * size : 0};
}

static uint64_t combine_elements(const struct fpe_influence *influence,
                                 const struct fpe_registers *marks) {
  uint64_t elements = 0;
  for (int number = 0; marks && number < influence->source_count; number++) {
    const contents marked = fpe_place_get(source(influence, number), marks);
    if (influence->rule != FPE_RULE_PAIRS && is_any_set(&marked))
      elements |= find_marked_elements(influence, &marked, source(influence, number)->element);
    for (size_t i = 0; influence->rule == FPE_RULE_PAIRS && i < influence->element_count; i++) {
      const struct span span = find_operands(influence, number, i);
      elements |= (uint64_t)fpe_any_marked(marked.bytes + span.start, span.size) << i;
    }
  }
  return elements;
}

// The elements for which a comparison may hold, whatever its write mask is.
static uint64_t find_possible(const struct fpe_influence *influence,
                              const struct fpe_knowledge *known) {
  *known->scratch = *known->values;
  put_mask(influence, known->scratch, UINT64_MAX);
  influence->code(known->scratch);
  return fpe_place_get(&influence->places[0], known->scratch).words[0] |
         combine_elements(influence, known->doubts);
}

static void apply_write_mask(const struct fpe_influence *influence,
                             const struct fpe_knowledge *known, const struct fpe_registers *marks,
                             contents *result) {
  const struct fpe_place *place = &influence->places[0];
  const uint64_t mask = get_mask(influence, known->values);
  const uint64_t steered = get_mask(influence, marks) & all_elements(influence);
  const uint64_t doubts = get_mask(influence, known->doubts);
  if (place->kind == FPE_PLACE_MASK) {
    result->words[0] &= mask | doubts | steered;
    if (steered)
      result->words[0] |= steered & find_possible(influence, known);
    return;
  }
  const contents old = influence->mask_zeroes ? (contents){0} : fpe_place_get(place, marks);
  for (size_t i = 0; i < influence->element_count; i++)
    for (size_t byte = i * place->element; byte < (i + 1) * place->element; byte++)
      result->bytes[byte] = ((mask | doubts) >> i & 1 ? result->bytes[byte] : 0) |
                            ((~mask | doubts) >> i & 1 ? old.bytes[byte] : 0);
  mark_elements(place, steered, result);
}

static void compute(const struct fpe_influence *influence, const struct fpe_knowledge *known,
                    struct fpe_registers *marks) {
  const struct fpe_place *place = &influence->places[0];
  contents result = {0};
  if (influence->rule == FPE_RULE_LOGIC)
    result = combine_bits(influence, influence->table, known, marks);
  else
    mark_elements(place, combine_elements(influence, marks), &result);
  uint64_t flags = is_any_set(&result) ? UINT64_MAX : 0;
  if (influence->carry_table) {
    const contents carried = combine_bits(influence, influence->carry_table, known, marks);
    flags = (flags & ~FPE_CARRY_FLAG) | (is_any_set(&carried) ? FPE_CARRY_FLAG : 0);
  }
  if (influence->mask)
    apply_write_mask(influence, known, marks, &result);
  if (influence->is_scalar && place->kind == FPE_PLACE_VECTOR) {
    const contents upper = fpe_place_get(&influence->places[influence->upper_source], marks);
    memcpy(result.bytes + place->element, upper.bytes + place->element, CHUNK - place->element);
  }
  if (place->is_written)
    fpe_place_put(place, marks, &result);
  set_flags(influence, flags, marks);
}

static bool touches_marks(const struct fpe_influence *influence,
                          const struct fpe_registers *marks) {
  if ((marks->flags & (influence->read_flags | influence->replaced_flags)) ||
      get_mask(influence, marks) ||
      (influence->rule == FPE_RULE_X87 && fpe_any_marked(marks->xsave, FPE_XSAVE_XMM)))
    return true;
  for (int i = 0; i < influence->place_count; i++) {
    const contents value = fpe_place_get(&influence->places[i], marks);
    if (is_any_set(&value))
      return true;
  }
  return false;
}

bool fpe_influence_apply(const struct fpe_influence *influence, const struct fpe_knowledge *known,
                         struct fpe_registers *marks) {
  if (!touches_marks(influence, marks))
    return false;
  if (influence->rule == FPE_RULE_SPREAD)
    spread(influence, reads_marks(influence, marks), marks);
  else if (influence->rule == FPE_RULE_X87)
    fpe_influence_apply_x87(influence, known, false, marks);
  else if (influence->rule == FPE_RULE_COPY)
    copy(influence, known, marks);
  else
    compute(influence, known, marks);
  return true;
}

// Faults.

static bool has_elements(const struct fpe_influence *influence) {
  return influence->rule == FPE_RULE_ELEMENTS || influence->rule == FPE_RULE_PAIRS;
}

// An underflow that is exact traps, but while it is masked it sets no flag.
static bool is_subnormal(const struct fpe_place *place, const contents *result, size_t index) {
  const size_t size = place->element;
  uint64_t bits = 0;
  memcpy(&bits, result->bytes + index * size, size);
  bits &= UINT64_MAX >> (65 - 8 * size);
  return bits && bits >> (size == 8 ? 52 : size == 4 ? 23 : 10) == 0;
}

uint64_t fpe_influence_find_faults(const struct fpe_influence *influence, const contents *sources,
                                   uint64_t mask, unsigned mxcsr, unsigned trapped,
                                   struct fpe_registers *scratch) {
  enum { ORDINARY = 0x3f }; // bytes that make a modest number in every format
  const struct fpe_place *result = &influence->places[0];
  if (!has_elements(influence) || influence->element_count == 1)
    return UINT64_MAX;
  uint64_t elements = 0;
  for (size_t index = 0; index < influence->element_count; index++) {
    contents alone;
    memset(&alone, ORDINARY, sizeof alone);
    for (int number = 0; number < influence->source_count; number++)
      fpe_place_put(source(influence, number), scratch, &alone);
    for (int number = 0; number < influence->source_count; number++) {
      const struct fpe_place *place = source(influence, number);
      const struct span span = find_operands(influence, number, index);
      const contents *given = &sources[place - influence->places];
      alone = place->is_broadcast ? *given : fpe_place_get(place, scratch);
      memcpy(alone.bytes + span.start, given->bytes + span.start, span.size);
      fpe_place_put(place, scratch, &alone);
    }
    put_mask(influence, scratch, mask & UINT64_C(1) << index);
    fpe_registers_set_word(scratch, FPE_XSAVE_MXCSR, mxcsr & ~FPE_MXCSR_FLAGS);
    influence->code(scratch);
    bool faults = fpe_registers_word(scratch, FPE_XSAVE_MXCSR) & trapped;
    if ((trapped & TRAP_UNDERFLOW) && result->kind != FPE_PLACE_MASK) {
      alone = fpe_place_get(result, scratch);
      faults |= is_subnormal(result, &alone, index);
    }
    elements |= (uint64_t)faults << index;
  }
  return elements ? elements : UINT64_MAX;
}

void fpe_influence_mark(const struct fpe_influence *influence, uint64_t elements,
                        struct fpe_registers *marks) {
  const struct fpe_place *place = &influence->places[0];
  if (!has_elements(influence) || !place->is_written) {
    spread(influence, true, marks);
    return;
  }
  contents result = fpe_place_get(place, marks);
  mark_elements(place, elements & all_elements(influence), &result);
  fpe_place_put(place, marks, &result);
}
