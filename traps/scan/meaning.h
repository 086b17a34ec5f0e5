/* What an instruction does to vector lanes, whatever its encoding. A slot is 32 bits. */
#ifndef TRAPS_SCAN_MEANING_H
#define TRAPS_SCAN_MEANING_H

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

/* How two numbers compare. A test is the set of orders for which it holds. */
enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_ANY = 7 };

typedef enum scan_operation {
  DO_OTHER,

  DO_MOVE,
  DO_MOVE_LOW,    /* one lane, and zeroes above it */
  DO_MASKED_MOVE, /* vmaskmovps */
  DO_BROADCAST,
  DO_SHUFFLE,      /* detail: a hex digit a slot; 0-3 are the first source's, 4-7 the last's */
  DO_SHUFFLE_TWO,  /* shufps, by its immediate */
  DO_SHUFFLE_ONE,  /* pshufd, vpermilps */
  DO_BLEND,        /* by its immediate */
  DO_INSERT_BLOCK, /* vinsertf128 */
  DO_EXTRACT_BLOCK,
  DO_CONVERT, /* detail: the slots in a lane of the source */

  DO_AND,
  DO_AND_NOT,
  DO_OR,
  DO_XOR,
  DO_NOT,
  DO_SELECT,          /* blendvps */
  DO_SELECT_BY_MASK,  /* vblendmps */
  DO_COMPARE_INTEGER, /* detail: the test, unless its immediate gives that */
  DO_BRANCH,          /* detail: the test, after comisd */

  /* From here on an operand can raise an exception, or its estimate can. */
  DO_COMPARE,
  DO_COMPARE_TO_FLAGS,
  DO_ADD,
  DO_SUBTRACT,
  DO_MULTIPLY,
  DO_MULTIPLY_ADD, /* detail: 132, 213 or 231 */
  DO_MAXIMUM,
  DO_DIVIDE,
  DO_ROOT,
  DO_ESTIMATE,   /* of 1 / x, or with a detail, of 1 / sqrt(x) */
  DO_ARITHMETIC, /* any other, lane by lane */
} scan_operation;

typedef struct scan_meaning {
  scan_operation operation;
  uint16_t detail;
  uint8_t lane_slots;
  bool is_scalar;
} scan_meaning;

/* Not safe in threads: it remembers what it has looked up. */
scan_meaning scan_meaning_of(ZydisMnemonic mnemonic);

static inline bool scan_meaning_compares(scan_meaning meaning) {
  return meaning.operation == DO_COMPARE || meaning.operation == DO_COMPARE_TO_FLAGS ||
         meaning.operation == DO_COMPARE_INTEGER;
}

static inline bool scan_meaning_needs_guard(scan_meaning meaning) {
  return meaning.operation == DO_DIVIDE || meaning.operation == DO_ROOT ||
         meaning.operation == DO_ESTIMATE;
}

#endif
