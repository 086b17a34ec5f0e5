/* Off-shell recursion: a branch of the skeleton becomes nodes of the graph.
 *
 * A node holds the current for every helicity of its own legs, and so serves every helicity of the
 * others. A massless fermion's helicity is instead part of the component's `sector`, so that the
 * combinations which chirality forbids never come to exist.
 *
 * The recursion runs in two ways. For amplitudes, it sums diagrams and keeps colour flows apart.
 * For channel weights, it ignores colour and keeps diagrams of three-point vertices apart. */
#ifndef FPE_ME_PLAN_CURRENTS_H
#define FPE_ME_PLAN_CURRENTS_H

#include "matrix_elements/plan/feynman.h"

typedef struct component {
  uint64_t tag;    /* a flow, or an index into `trees` */
  unsigned sector; /* bit i: leg i is a massless fermion, and RIGHT */
  field field;
} component;

/* Sorted by tag, sector and chirality. */
typedef LIST(component) component_list;

/* One diagram's part of a branch. */
typedef struct tree {
  const branch *branch;
  const rule *rule;    /* NULL for an external leg */
  int32_t children[2]; /* in the rule's order */
} tree;

typedef enum recursion_mode { BY_FLOW, BY_DIAGRAM } recursion_mode;

typedef struct recursion {
  feynman *feynman;
  value externals[FPE_ME_MAX_LEGS][2];
  struct expansion *expansions[2]; /* [mode][branch id] */
  LIST(tree) trees;
  map tree_indices;
} recursion;

void recursion_start(recursion *r, feynman *f);

const component_list *recursion_expand(recursion *r, const branch *b, recursion_mode mode);

/* A cut's current times the powers of g_s by which the cut exceeds the process's least. */
field recursion_couple(recursion *r, cut c, field current, recursion_mode mode);

/* The flow that leaves a vertex, given the product of its inputs' flows. */
flow recursion_vertex_flow(const recursion *r, const rule *vertex_rule, flow inputs);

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

#endif
