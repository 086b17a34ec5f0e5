// What an instruction means, whatever its encoding: how a fault in it is worded, how marks pass
// through it, and what the scan takes it to do.
#ifndef TRAPS_X86_64_MEANING_H
#define TRAPS_X86_64_MEANING_H

#include "common/x86_64/influence.h"

#include <Zydis/Zydis.h>

// How two numbers compare. A test is the set of orders for which it holds.
enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_ANY = 7 };

// What the scan takes an instruction to do. A slot is 32 bits.
enum fpe_doing {
  DO_OTHER,

  DO_MOVE,
  DO_MOVE_LOW,    // one lane, and zeroes above it
  DO_MASKED_MOVE, // vmaskmovps
  DO_BROADCAST,
  DO_SHUFFLE,      // detail: a hex digit a slot; 0-3 are the first source's, 4-7 the last's
  DO_SHUFFLE_TWO,  // shufps, by its immediate
  DO_SHUFFLE_ONE,  // pshufd, vpermilps
  DO_BLEND,        // by its immediate
  DO_INSERT_BLOCK, // vinsertf128
  DO_EXTRACT_BLOCK,
  DO_CONVERT, // detail: the slots in a lane of the source

  DO_AND,
  DO_AND_NOT,
  DO_OR,
  DO_XOR,
  DO_NOT,
  DO_SELECT,          // blendvps
  DO_SELECT_BY_MASK,  // vblendmps
  DO_COMPARE_INTEGER, // detail: the test, unless its immediate gives that
  DO_BRANCH,          // detail: the test, after comisd

  // From here on an operand can raise an exception, or its estimate can.
  DO_COMPARE,
  DO_COMPARE_TO_FLAGS,
  DO_ADD,
  DO_SUBTRACT,
  DO_MULTIPLY,
  DO_MULTIPLY_ADD, // detail: 132, 213 or 231
  DO_MAXIMUM,
  DO_DIVIDE,
  DO_ROOT,
  DO_ESTIMATE,   // of 1 / x, or with a detail, of 1 / sqrt(x)
  DO_ARITHMETIC, // any other, lane by lane
};

enum fpe_shape {
  FPE_SHAPE_LANEWISE,
  FPE_SHAPE_ALTERNATING, // even and odd lanes do different things
  FPE_SHAPE_HORIZONTAL,  // a lane combines two neighbours in one source
  FPE_SHAPE_DOT_PRODUCT, // a lane is one product; their sum goes to several lanes
};

// Which helper of fpe/robust.h could stand in for it.
enum fpe_family { FPE_FAMILY_OTHER, FPE_FAMILY_DIVISION, FPE_FAMILY_ROOT, FPE_FAMILY_COMPARISON };

// Which operand steers a copy, in the forms that have no immediate for it.
enum fpe_steering {
  FPE_STEERED_BY_NONE,
  FPE_INDEXED_BY_FIRST,
  FPE_INDEXED_BY_SECOND,
  FPE_INDEXED_BY_LAST,
  FPE_INDEXED_BY_MASK,
  FPE_CHOSEN_BY_SECOND,
  FPE_CHOSEN_BY_LAST,
};

struct fpe_meaning {
  enum fpe_rule rule;
  enum fpe_doing operation;
  // In words, with 'A', 'B' and 'C' for the sources; NULL if it raises nothing of interest.
  const char *phrase;
  enum fpe_family family;
  enum fpe_shape shape;
  const char *odd_phrase; // if odd lanes differ
  enum fpe_steering steering;
  uint16_t detail;
  uint8_t source_count;       // they are its last operands
  uint8_t table, carry_table; // of logic, as in struct fpe_influence
  // In bytes, of one lane of the result and of the sources; 0 if that is a whole general register.
  uint8_t element, source_element;
  uint8_t lane_slots;
  bool is_scalar, converts;
  bool cancels; // with one register as both sources, the result does not depend on that
};

// An instruction that is not listed spreads marks, and has no phrase. The strings are constants.
// Not safe in threads: it remembers what it has looked up.
struct fpe_meaning fpe_meaning_of(ZydisMnemonic mnemonic);

static inline bool fpe_meaning_compares(struct fpe_meaning meaning) {
  return meaning.operation == DO_COMPARE || meaning.operation == DO_COMPARE_TO_FLAGS ||
         meaning.operation == DO_COMPARE_INTEGER;
}

static inline bool fpe_meaning_needs_guard(struct fpe_meaning meaning) {
  return meaning.operation == DO_DIVIDE || meaning.operation == DO_ROOT ||
         meaning.operation == DO_ESTIMATE;
}

#endif
