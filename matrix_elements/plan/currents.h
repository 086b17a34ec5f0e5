/* Off-shell recursion: a branch of the skeleton becomes nodes of the graph.
 *
 * A node holds the current for every helicity of its own legs, and so serves every helicity of the
 * others. A massless fermion's helicity is instead part of the component's `sector`, so that the
 * combinations which chirality forbids never come to exist.
 *
 * What the recursion sums, and what it keeps apart, depends on its mode. BY_DIAGRAM loses no
 * diagram: one that chirality forbids is a channel all the same, as in MadGraph. Its trees have one
 * component whose value is zero, and its product vanishes.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_CURRENTS_H
#define FPE_ME_PLAN_CURRENTS_H

#include "matrix_elements/plan/feynman.h"

typedef struct component {
  uint64_t tag;    /* BY_FLOW: a flow; else an index into `trees` */
  unsigned sector; /* bit i: leg i is a massless fermion, and RIGHT */
  field field;
} component;

/* Sorted by tag, sector and chirality. */
typedef LIST(component) component_list;

/* One diagram's part of a branch. */
typedef struct tree {
  const branch *branch;
  const rule *rule;    /* NULL for an external leg */
  int32_t children[2]; /* in the rule's order; a larger vertex nests all but its last */
  flow flow;
  uint64_t poles; /* BY_FLOW_AND_POLES: a hash of their set. Such a tree has no branch or rule */
} tree;

typedef enum recursion_mode {
  BY_FLOW,             /* sums diagrams, and keeps colour flows apart */
  BY_FLOW_AND_POLES,   /* sums only the diagrams that have the same poles */
  BY_FLOW_AND_DIAGRAM, /* keeps both apart */
  BY_DIAGRAM,          /* ignores colour, and keeps the diagrams of three-point vertices apart */
  MODE_COUNT
} recursion_mode;

/* Summing diagrams inside the currents leaves few products, but channel weights then need currents
 * and density matrices of their own. With few diagrams it is cheaper to finish each one: its square
 * is its channel's weight, and it serves all the flows that it is in. Between those ways, the
 * diagrams that have the same poles are summed without them, as for a Z with many jets. */
typedef enum method { SUM_CURRENTS, SUM_BETWEEN_POLES, FINISH_DIAGRAMS, METHOD_COUNT } method;

typedef struct recursion {
  feynman *feynman;
  method method;
  value externals[FPE_ME_MAX_LEGS][2];
  struct expansion *expansions[MODE_COUNT]; /* [mode][branch id] */
  LIST(tree) trees;
  map tree_indices, general_trees, pole_trees, flow_labels;
} recursion;

void recursion_start(recursion *r, feynman *f, method how);

const component_list *recursion_expand(recursion *r, const branch *b, recursion_mode mode);

/* A cut's current times the powers of g_s by which the cut exceeds the process's least. */
field recursion_couple(recursion *r, cut c, field current, recursion_mode mode);

/* A term, and the key of the sum that it belongs to. */
typedef struct keyed_term {
  uint64_t key;
  term term;
} keyed_term;
typedef LIST(keyed_term) keyed_term_list;

typedef struct keyed_value {
  uint64_t key;
  value value;
} keyed_value;
typedef LIST(keyed_value) keyed_value_list;

/* The sums that are not zero, in order of key. Frees the terms. */
keyed_value_list sum_by_key(graph *g, keyed_term_list *terms);

/* Whether a cut joins a flow of its current to one of its source, and what they then make. */
bool recursion_join(const recursion *r, cut c, flow current, flow source, flow *whole);

/* The products of a cut's current and source, with the keys below. */
keyed_term_list recursion_contract(recursion *r, cut c, recursion_mode mode);

/* BY_FLOW: the flow and the sector. BY_FLOW_AND_POLES: the whole diagram's tree in the current's
 * place, and the sector. Else the trees of the current and the source, and the sector. */
enum { PAIR_SECTOR_BITS = FPE_ME_MAX_LEGS, TREE_BITS = 26 /* the pool has no room for more */ };

static inline unsigned pair_sector(uint64_t key) {
  return key & ((1U << PAIR_SECTOR_BITS) - 1);
}

static inline int32_t pair_current(uint64_t key) {
  return (int32_t)(key >> PAIR_SECTOR_BITS & ((1U << TREE_BITS) - 1));
}

static inline int32_t pair_source(uint64_t key) {
  return (int32_t)(key >> (PAIR_SECTOR_BITS + TREE_BITS));
}

#endif
