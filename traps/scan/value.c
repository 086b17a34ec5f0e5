#include "traps/scan/value.h"

#include "traps/x86_64/meaning.h"

enum { DEEPEST = 6 };
static const uint32_t sign_bit = 0x80000000;

void value_reset(value_table *table) {
  table->nodes[0] = (value_node){.kind = VALUE_OPAQUE};
  table->count = 1;
  table->supposed = 0;
}

value value_make(value_table *table, value_kind kind, value a, value b, uint64_t detail) {
  if (kind >= VALUE_ADD && a > b)
    return value_make(table, kind, b, a, detail);
  uint64_t hash =
      (detail * 31 + ((uint64_t)kind << 32 | (uint64_t)a << 16 | b)) * 0x9e3779b97f4a7c15;
  uint16_t bucket = (hash >> 40) % VALUE_BUCKETS;
  value first = table->buckets[bucket];
  if (first >= table->count || table->nodes[first].bucket != bucket) /* from before a reset */
    first = 0;
  for (value x = first; x; x = table->nodes[x].next) {
    const value_node *node = &table->nodes[x];
    if (node->kind == kind && node->a == a && node->b == b && node->detail == detail)
      return x;
  }
  if (table->count == MOST_VALUES)
    return 0;
  bool is_tainted =
      kind == VALUE_SUSPECT || value_is_tainted(table, a) || value_is_tainted(table, b);
  table->nodes[table->count] = (value_node){detail, kind, a, b, first, bucket, is_tainted};
  return table->buckets[bucket] = (value)table->count++;
}

value value_constant(value_table *table, uint32_t bits) {
  return value_make(table, VALUE_CONSTANT, 0, 0, bits);
}

static bool is_constant(const value_table *table, value x, uint32_t bits) {
  return table->nodes[x].kind == VALUE_CONSTANT && table->nodes[x].detail == bits;
}

/* Strips what is zero exactly when its operand is. */
static value core_of(const value_table *table, value x) {
  for (;;) {
    const value_node *node = &table->nodes[x];
    if (node->kind != VALUE_ABS && node->kind != VALUE_NEGATE && node->kind != VALUE_ROOT &&
        (node->kind != VALUE_MULTIPLY || node->a != node->b))
      return x;
    x = node->a;
  }
}

static bool is_difference(const value_table *table, value x, value a, value b) {
  return table->nodes[x].kind == VALUE_SUBTRACT && table->nodes[x].a == a && table->nodes[x].b == b;
}

/* Whether `product` has the factor a, or a - b if there is a b. */
static bool has_factor(const value_table *table, value product, value a, value b, int depth) {
  product = core_of(table, product);
  if (b ? is_difference(table, product, a, b) : product == core_of(table, a))
    return table->nodes[product].kind != VALUE_CONSTANT;
  const value_node *node = &table->nodes[product];
  return node->kind == VALUE_MULTIPLY && depth < DEEPEST &&
         (has_factor(table, node->a, a, b, depth + 1) ||
          has_factor(table, node->b, a, b, depth + 1));
}

/* How a compares with b, if the supposition speaks of a. 0 if it does not. */
static int supposed_order(const value_table *table, value a, value b) {
  value supposed = table->supposed;
  const value_node *limit = &table->nodes[b];
  bool is_number = limit->kind == VALUE_CONSTANT;
  if (table->is_supposed_negative)
    return (a == supposed && is_number) || is_difference(table, supposed, a, b) ? ORDER_LESS : 0;
  if (has_factor(table, supposed, a, b, 0))
    return ORDER_EQUAL;
  if (!has_factor(table, supposed, a, 0, 0))
    return 0;
  if (!is_number) /* |x| is compared with a tolerance, or with another magnitude */
    return table->nodes[a].kind == VALUE_ABS && limit->kind != VALUE_ABS ? ORDER_LESS : 0;
  return !(limit->detail & ~sign_bit) ? ORDER_EQUAL
         : limit->detail & sign_bit   ? ORDER_GREATER
                                      : ORDER_LESS;
}

static truth compare(value_table *table, const value_node *node) {
  if (!table->supposed)
    return TRUTH_UNKNOWN;
  int order = supposed_order(table, node->a, node->b);
  if (!order) {
    order = supposed_order(table, node->b, node->a);
    if (order == ORDER_LESS || order == ORDER_GREATER)
      order ^= ORDER_LESS | ORDER_GREATER;
  }
  if (!order)
    return TRUTH_UNKNOWN;
  table->has_decided = true;
  return node->detail & (uint64_t)order ? TRUTH_TRUE : TRUTH_FALSE;
}

static truth truth_of(value_table *table, value mask, int depth) {
  const value_node *node = &table->nodes[mask];
  if (node->kind == VALUE_CONSTANT)
    return node->detail == UINT32_MAX ? TRUTH_TRUE : node->detail ? TRUTH_UNKNOWN : TRUTH_FALSE;
  if (node->kind == VALUE_COMPARE)
    return compare(table, node);
  if (node->kind < VALUE_AND || depth == DEEPEST)
    return TRUTH_UNKNOWN;
  truth a = truth_of(table, node->a, depth + 1), b = truth_of(table, node->b, depth + 1);
  if (node->kind == VALUE_XOR)
    return !a || !b ? TRUTH_UNKNOWN : a != b ? TRUTH_TRUE : TRUTH_FALSE;
  truth decisive = node->kind == VALUE_AND ? TRUTH_FALSE : TRUTH_TRUE;
  return a == decisive || b == decisive ? decisive : a == b ? a : TRUTH_UNKNOWN;
}

truth value_truth(value_table *table, value mask) {
  return truth_of(table, mask, 0);
}

/* 0 if nothing about `mask` helps. */
static value simplify(value_table *table, value_kind kind, value x, value mask) {
  if (kind == VALUE_AND && is_constant(table, mask, ~sign_bit))
    return value_make(table, VALUE_ABS, x, 0, 0);
  if (kind == VALUE_XOR && is_constant(table, mask, sign_bit))
    return value_make(table, VALUE_NEGATE, x, 0, 0);
  truth known = value_truth(table, mask);
  if (known == TRUTH_FALSE)
    return kind == VALUE_AND ? value_constant(table, 0) : x;
  if (known == TRUTH_TRUE && kind != VALUE_XOR)
    return kind == VALUE_OR ? value_constant(table, UINT32_MAX) : x;
  return 0;
}

value value_logic(value_table *table, value_kind kind, value a, value b) {
  if (a == b)
    return kind == VALUE_XOR ? value_constant(table, 0) : a;
  if (table->nodes[a].kind == VALUE_CONSTANT && table->nodes[b].kind == VALUE_CONSTANT) {
    uint32_t x = (uint32_t)table->nodes[a].detail, y = (uint32_t)table->nodes[b].detail;
    return value_constant(table, kind == VALUE_AND ? x & y : kind == VALUE_OR ? x | y : x ^ y);
  }
  value simple = simplify(table, kind, a, b);
  if (!simple)
    simple = simplify(table, kind, b, a);
  return simple ? simple : value_make(table, kind, a, b, 0);
}

value value_not(value_table *table, value a) {
  return value_logic(table, VALUE_XOR, a, value_constant(table, UINT32_MAX));
}

value value_select(value_table *table, value mask, value if_true, value if_false) {
  return value_logic(table, VALUE_OR, value_logic(table, VALUE_AND, mask, if_true),
                     value_logic(table, VALUE_AND, value_not(table, mask), if_false));
}

static sign sign_of(const value_table *table, value x, int depth) {
  const value_node *node = &table->nodes[x];
  if (node->kind == VALUE_CONSTANT)
    return node->detail & sign_bit ? SIGN_ANY : node->detail ? SIGN_POSITIVE : SIGN_NOT_NEGATIVE;
  if (!x || node->kind == VALUE_NEGATE || depth == DEEPEST)
    return SIGN_ANY;
  sign a = sign_of(table, node->a, depth + 1);
  if (core_of(table, x) != x)
    return a == SIGN_POSITIVE ? a : SIGN_NOT_NEGATIVE;
  if (node->kind < VALUE_ADD || node->kind > VALUE_MAXIMUM)
    return SIGN_ANY;
  sign b = sign_of(table, node->b, depth + 1), least = a < b ? a : b, most = a < b ? b : a;
  return node->kind == VALUE_MAXIMUM || (node->kind == VALUE_ADD && least) ? most : least;
}

sign value_sign(const value_table *table, value x) {
  return sign_of(table, x, 0);
}
