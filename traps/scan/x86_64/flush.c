/* Follows each constructor, and what it calls, to the last value that it loads into MXCSR. */
#include "traps/scan/scan.h"

#include <search.h>
#include <stdlib.h>

enum {
  FLUSH_TO_ZERO = 0x8000,
  DENORMALS_ARE_ZERO = 0x40,
  DEEPEST_CALL = 6, /* a call through the PLT counts twice */
  MOST_LOCATIONS = 32,
};

/* The registers and memory in which the code has certainly set a flushing bit. */
typedef struct known_bits {
  struct {
    scan_operand where;
    uint64_t bits;
  } locations[MOST_LOCATIONS];
  int count;
} known_bits;

typedef struct outcome {
  uint64_t function;
  uint64_t last_load; /* 0 if the function leaves MXCSR alone */
  bool flushes;
} outcome;

typedef struct flush_search {
  const scan_image *image;
  arena *memory;
  void *outcomes; /* a tsearch tree */
} flush_search;

static int location_find(const known_bits *known, const scan_operand *operand) {
  for (int i = 0; i < known->count; i++) {
    const scan_operand *where = &known->locations[i].where;
    if (where->type == operand->type && where->place == operand->place &&
        (where->type == OPERAND_REGISTER || where->number == operand->number))
      return i;
  }
  return known->count;
}

static uint64_t bits_of(const known_bits *known, const scan_operand *operand) {
  if (operand->type == OPERAND_IMMEDIATE)
    return (uint64_t)operand->number;
  int at = location_find(known, operand);
  return at < known->count ? known->locations[at].bits : 0;
}

static void track(known_bits *known, const scan_instruction *instruction) {
  const scan_operand *out = &instruction->out;
  bool is_register = out->type == OPERAND_REGISTER;
  if (is_register ? !(instruction->writes & PLACE_BIT(out->place)) : !instruction->is_store)
    return;
  uint64_t old = bits_of(known, out), source = bits_of(known, &instruction->last), bits = 0;
  int shift = is_register ? (int)out->number : 0;
  uint64_t untouched = out->size == 1 ? ~((uint64_t)0xff << shift) : 0;
  if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV)
    bits = source << shift;
  else if (instruction->mnemonic == ZYDIS_MNEMONIC_OR)
    bits = old | source << shift;
  else if (instruction->mnemonic == ZYDIS_MNEMONIC_AND)
    bits = old & source << shift;
  else if (instruction->mnemonic == ZYDIS_MNEMONIC_BTS)
    bits = old | (uint64_t)1 << source % 64;
  bits = ((old & untouched) | (bits & ~untouched)) & (FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);

  int at = location_find(known, out);
  if (at == known->count && (!bits || at == MOST_LOCATIONS))
    return;
  known->count += at == known->count;
  known->locations[at].where = *out;
  known->locations[at].bits = bits;
}

static int compare_outcomes(const void *left, const void *right) {
  uint64_t a = ((const outcome *)left)->function, b = ((const outcome *)right)->function;
  return (a > b) - (a < b);
}

static outcome follow(flush_search *search, uint64_t address, int depth) {
  outcome key = {.function = address};
  const scan_section *section = scan_image_section(search->image, address, 1);
  if (!section || !section->is_code || depth > DEEPEST_CALL)
    return key;
  outcome **known_outcome = tfind(&key, &search->outcomes, compare_outcomes);
  if (known_outcome)
    return **known_outcome;
  outcome *result = ARENA_NEW(search->memory, outcome, 1);
  *result = key;
  tsearch(result, &search->outcomes, compare_outcomes);

  arena *scratch = arena_create();
  uint64_t end = scan_image_function_end(search->image, section, address);
  scan_function function = scan_function_decode(search->image, section, address, end, scratch);
  known_bits known = {0};
  uint64_t furthest = address; /* the end is not known in a PLT or in a stripped file */
  LIST_EACH(instruction, function.code) {
    outcome step = {0};
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LDMXCSR ||
        instruction->mnemonic == ZYDIS_MNEMONIC_VLDMXCSR)
      step = (outcome){address, instruction->address, bits_of(&known, &instruction->out) != 0};
    else if (instruction->target == NOWHERE || instruction->out.type != OPERAND_IMMEDIATE)
      step = follow(search, instruction->target_address, depth + 1);
    else if (instruction->target_address > furthest)
      furthest = instruction->target_address;
    if (step.last_load)
      *result = (outcome){address, step.last_load, step.flushes};
    track(&known, instruction);
    bool falls_through = instruction->flow <= FLOW_BRANCH || instruction->flow == FLOW_CALL;
    if (!falls_through && instruction->address >= furthest)
      break;
  }
  arena_destroy(scratch);
  return *result;
}

static void keep(void *item) {
  (void)item;
}

void scan_find_flush_to_zero(const scan_image *image, hazard_list *hazards) {
  flush_search search = {image, hazards->memory, NULL};
  for (size_t i = 0; i < image->constructors.count; i++) {
    uint64_t constructor = image->constructors.items[i];
    outcome result = follow(&search, constructor, 0);
    if (result.flushes)
      hazard_add(hazards, (hazard){HAZARD_FLUSH_TO_ZERO, result.last_load, constructor});
  }
  tdestroy(search.outcomes, keep);
}
