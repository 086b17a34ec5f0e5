/* Runs the simplest instructions on values of which some bytes may be unknown. Of a vector register
 * it keeps the first 16 bytes. Whatever another instruction writes becomes unknown. */
#ifndef TRAPS_SCAN_X86_64_CONCRETE_H
#define TRAPS_SCAN_X86_64_CONCRETE_H

#include "traps/scan/x86_64/function.h"

typedef struct content {
  union {
    uint8_t bytes[16];
    uint64_t words[2];
    double doubles[2];
    float floats[4];
  };
  uint16_t known; /* bit N for bytes[N] */
} content;

static inline content content_of_word(uint64_t word) {
  return (content){.words = {word}, .known = 0xff};
}

static inline bool content_has(content value, size_t offset, size_t size) {
  const unsigned wanted = ((1U << size) - 1) << offset;
  return (value.known & wanted) == wanted;
}

typedef struct concrete_state {
  content registers[PLACE_FLAGS];
  uint64_t bias; /* of the module that the instruction is in */
  content (*load)(void *context, const scan_operand *operand, uint64_t address);
  void *context;
} concrete_state;

/* Of a memory operand. */
content concrete_address(const concrete_state *state, const scan_operand *operand);

/* Changes only registers. */
void concrete_execute(concrete_state *state, const scan_instruction *instruction);

#endif
