// Integers that are tied to one another by arithmetic, and of which some are known. What is known
// spreads both ways: from two addends to their sum, and from a sum and one addend to the other.
#ifndef TRAPS_X86_64_TRACE_TERMS_H
#define TRAPS_X86_64_TRACE_TERMS_H

#include "common/arena.h"

#include <stdbool.h>
#include <stdint.h>

enum fpe_rule {
  FPE_RULE_FREE,
  FPE_RULE_LOAD, // `size` bytes at the address `left`; `right` is what was stored there, if known
  FPE_RULE_ADD,
  FPE_RULE_SUBTRACT,
  FPE_RULE_MULTIPLY,
  FPE_RULE_AND,
  FPE_RULE_OR,
  FPE_RULE_XOR,
  FPE_RULE_SHIFT_LEFT,
  FPE_RULE_SHIFT_RIGHT,
  FPE_RULE_SHIFT_SIGNED,
  FPE_RULE_ZERO_EXTEND, // the low `size` bytes of `left`
  FPE_RULE_SIGN_EXTEND,
};

// A term refers to earlier ones by their index. Index 0 stands for none.
struct fpe_term {
  enum fpe_rule rule;
  int left, right, size;
  int deed; // of a load
  uint64_t value;
  int known; // how many of the low bytes of `value`
};

struct fpe_terms {
  LIST(struct fpe_term) all;
  arena *memory;
  bool has_learnt, has_contradiction;
};

int fpe_term_add(struct fpe_terms *terms, struct fpe_term term);

// Takes note of a term's low `size` bytes.
void fpe_term_learn(struct fpe_terms *terms, int index, uint64_t value, int size);

// Applies every rule once in each direction.
void fpe_terms_spread(struct fpe_terms *terms);

#endif
