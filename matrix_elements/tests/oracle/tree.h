/* Feynman diagrams as trees whose root is the vertex at the last leg, and their colour. */
#ifndef FPE_ME_TESTS_ORACLE_TREE_H
#define FPE_ME_TESTS_ORACLE_TREE_H

#include "matrix_elements/tests/oracle/rules.h"

/* An external leg, or a vertex with the line that leaves it towards the root. */
typedef struct tree {
  unsigned legs;
  int pdg; /* of that line, as it enters the next vertex */
  int child_count, term;
  struct tree *children[3];
  int qcd, qed;
  bool has_quartic, is_later_term; /* anywhere below */
  line value;
  unsigned long evaluated_at; /* the helicity combination that `value` belongs to */
  struct tree *next;          /* with the same legs */
} tree;

/* Colour enters the diagram at quarks and gluons, and leaves at antiquarks and gluons. A flow names
 * the leg at which each leg's colour leaves, or -1. It stands for a product of generators. */
typedef struct flow {
  signed char sink[FPE_ME_MAX_LEGS];
} flow;

typedef void colour_term_taker(void *context, const flow *term, double complex coefficient,
                               bool leading);

/* Expands a diagram's colour factor into flows. */
void colour_expand(const tree *root, int legs, int colours, colour_term_taker *take, void *context);

/* The sum over colours of one flow times the conjugate of another. */
double colour_product(const flow *a, const flow *b, int legs, int colours);

#endif
