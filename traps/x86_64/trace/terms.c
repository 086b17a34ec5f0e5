#include "traps/x86_64/trace/terms.h"

static int least(int a, int b) {
  return a < b ? a : b;
}

static uint64_t low_bytes(uint64_t value, int size) {
  return size < 8 ? value & (((uint64_t)1 << 8 * size) - 1) : value;
}

int fpe_term_add(struct fpe_terms *terms, struct fpe_term term) {
  if (!terms->all.count)
    (void)LIST_ADD(terms->memory, terms->all);
  *LIST_ADD(terms->memory, terms->all) = term;
  return (int)terms->all.count - 1;
}

void fpe_term_learn(struct fpe_terms *terms, int index, uint64_t value, int size) {
  struct fpe_term *term = &terms->all.items[index];
  terms->has_contradiction |= low_bytes(value ^ term->value, least(size, term->known)) != 0;
  if (!index || size <= term->known)
    return;
  term->value = value;
  term->known = size;
  terms->has_learnt = true;
}

static void spread_forwards(struct fpe_terms *terms, int index) {
  const struct fpe_term *all = terms->all.items, *term = &all[index];
  const struct fpe_term *left = &all[term->left], *right = &all[term->right];
  const uint64_t a = left->value, b = right->value;
  const int both = least(left->known, right->known), unused = 64 - 8 * term->size;
  const int extended = left->known >= term->size ? 8 : left->known, whole = both == 8 ? 8 : 0;
  uint64_t value = 0;
  int known = both;
  // clang-format off
  switch (term->rule) {
  case FPE_RULE_FREE:         known = 0; break;
  case FPE_RULE_LOAD:         value = b; known = least(right->known, term->size); break;
  case FPE_RULE_ADD:          value = a + b; break;
  case FPE_RULE_SUBTRACT:     value = a - b; break;
  case FPE_RULE_MULTIPLY:     value = a * b; break;
  case FPE_RULE_AND:          value = a & b; break;
  case FPE_RULE_OR:           value = a | b; break;
  case FPE_RULE_XOR:          value = a ^ b; break;
  case FPE_RULE_SHIFT_LEFT:   value = a << (b & 63); break;
  case FPE_RULE_SHIFT_RIGHT:  value = a >> (b & 63); known = whole; break;
  case FPE_RULE_SHIFT_SIGNED: value = (uint64_t)((int64_t)a >> (b & 63)); known = whole; break;
  case FPE_RULE_ZERO_EXTEND:  value = a << unused >> unused; known = extended; break;
  case FPE_RULE_SIGN_EXTEND:  value = (uint64_t)((int64_t)(a << unused) >> unused); known = extended;
  }
  // clang-format on
  fpe_term_learn(terms, index, value, known);
}

static void spread_backwards(struct fpe_terms *terms, int index) {
  const struct fpe_term *all = terms->all.items, *term = &all[index];
  const struct fpe_term *left = &all[term->left], *right = &all[term->right];
  const bool adds = term->rule == FPE_RULE_ADD;
  if (adds || term->rule == FPE_RULE_SUBTRACT) {
    fpe_term_learn(terms, term->left, term->value + (adds ? -right->value : right->value),
                   least(term->known, right->known));
    fpe_term_learn(terms, term->right, adds ? term->value - left->value : left->value - term->value,
                   least(term->known, left->known));
  } else if (term->rule == FPE_RULE_LOAD || term->rule >= FPE_RULE_ZERO_EXTEND) {
    fpe_term_learn(terms, term->rule == FPE_RULE_LOAD ? term->right : term->left, term->value,
                   least(term->known, term->size));
  }
}

void fpe_terms_spread(struct fpe_terms *terms) {
  for (int i = (int)terms->all.count; i-- > 1;)
    spread_backwards(terms, i);
  for (int i = 1; i < (int)terms->all.count; i++)
    spread_forwards(terms, i);
}
