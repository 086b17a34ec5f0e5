/* Runs instructions on symbolic values, lane by lane. A state owns nothing, and starts as zeroes
 * but for its first members. What is not modelled gives values that equal no other. */
#ifndef TRAPS_SCAN_X86_64_INTERPRET_H
#define TRAPS_SCAN_X86_64_INTERPRET_H

#include "traps/scan/value.h"
#include "traps/scan/x86_64/function.h"

enum { MOST_SLOTS = 16, MOST_STORES = 96 };

typedef struct slots {
  value at[MOST_SLOTS]; /* a mask register has a slot for each lane */
} slots;

typedef struct scan_state {
  scan_search *search;
  value_table *values;
  int start; /* a register that has not been written holds what it held before this instruction */
  int depth; /* of states that were made to learn those values */

  slots registers[PLACE_FLAGS];
  value compared[2]; /* what the flags are a comparison of, or 0 */
  struct {
    value address, content;
  } stores[MOST_STORES]; /* the latest ones, in a ring */
  int store_count;

  uint64_t tainted_registers;
  bool has_tainted_stack;
  bool has_computed; /* arithmetic has read a tainted value */
  bool has_leaked;   /* a tainted value went to memory, to the flags or to a general register */
} scan_state;

/* A source's slots. One that is narrower than a register, such as a broadcast, is repeated. */
slots scan_state_read(scan_state *state, const scan_operand *operand);

/* Puts a value in one lane of a vector register. */
void scan_state_set_lane(scan_state *state, int place, int lane, int lane_slots, value content);

/* Runs the instruction with this index. Where control goes next is for the caller to say. */
void scan_state_execute(scan_state *state, int at);

/* The mask that is true if a conditional branch is taken; 0 unless it tests floating-point values.
 */
value scan_state_condition(scan_state *state, const scan_instruction *branch);

#endif
