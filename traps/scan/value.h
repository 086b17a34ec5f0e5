/* Symbolic values of 32-bit slots. Equal expressions get equal numbers, so a sum that the compiler
 * computes once in a scalar and once in a lane is known to be the same.
 *
 * A double is known by its high slot, which has the sign and the exponent, and both slots of a
 * computed double hold its value. That is enough to tell zero, positive and negative apart, and
 * so a conversion between types can keep the value as it is. */
#ifndef TRAPS_SCAN_VALUE_H
#define TRAPS_SCAN_VALUE_H

#include <stdbool.h>
#include <stdint.h>

typedef uint16_t value; /* 0 is no value */

typedef enum value_kind {
  VALUE_CONSTANT, /* detail: the bits */
  VALUE_OPAQUE,   /* some function of a and b; detail tells one from another */
  VALUE_LOAD,     /* a: the base; b: the index; detail: the displacement */
  VALUE_SUSPECT,  /* the result that is being followed */
  VALUE_ABS,
  VALUE_NEGATE,
  VALUE_ROOT,
  VALUE_SUBTRACT,
  VALUE_COMPARE, /* detail: the test */
  /* From here on, a and b commute. */
  VALUE_ADD,
  VALUE_MULTIPLY,
  VALUE_MAXIMUM,
  VALUE_AND,
  VALUE_OR,
  VALUE_XOR,
} value_kind;

typedef enum truth { TRUTH_UNKNOWN, TRUTH_FALSE, TRUTH_TRUE } truth;

typedef struct value_node {
  uint64_t detail;
  value_kind kind;
  value a, b;
  value next; /* in its bucket */
  uint16_t bucket;
  bool is_tainted; /* computed from the suspect */
} value_node;

enum { MOST_VALUES = UINT16_MAX, VALUE_BUCKETS = 1 << 13 };

typedef struct value_table {
  value_node nodes[MOST_VALUES];
  value buckets[VALUE_BUCKETS];
  int count; /* once it is MOST_VALUES, the values given are wrong */

  /* The supposition under which tests are decided: that `supposed` is zero, or negative. */
  value supposed;
  bool is_supposed_negative;
  bool has_decided; /* set whenever the supposition decides a test */
} value_table;

/* Forgets all values, in constant time. */
void value_reset(value_table *table);

value value_make(value_table *table, value_kind kind, value a, value b, uint64_t detail);
value value_constant(value_table *table, uint32_t bits);

/* AND, OR or XOR, simplified where an operand is a constant or a decided mask. */
value value_logic(value_table *table, value_kind kind, value a, value b);
value value_not(value_table *table, value a);
value value_select(value_table *table, value mask, value if_true, value if_false);

/* Whether a mask, such as the result of a comparison, is all ones or all zeroes. */
truth value_truth(value_table *table, value mask);

/* What the form of an expression shows of its sign, from the least to the most. */
typedef enum sign { SIGN_ANY, SIGN_NOT_NEGATIVE, SIGN_POSITIVE } sign;

sign value_sign(const value_table *table, value x);

static inline bool value_is_tainted(const value_table *table, value x) {
  return table->nodes[x].is_tainted;
}

#endif
