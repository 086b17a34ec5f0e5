/* A process, and every diagram of it. */
#ifndef FPE_ME_TESTS_ORACLE_FOREST_H
#define FPE_ME_TESTS_ORACLE_FOREST_H

#include "matrix_elements/tests/oracle/tree.h"

typedef struct forest {
  int legs, incoming, pdg[FPE_ME_MAX_LEGS];
  int most_qcd, most_qed, most_weighted;
  bool excluded[HIGGS + 1];
  tree *trees[1 << (FPE_ME_MAX_LEGS - 1)]; /* by their legs, which never include the last */
} forest;

/* Fills a zeroed forest, and returns the list of its diagrams. */
tree *forest_grow(forest *self, const theory *model, const char *text);
void forest_free(forest *self);

/* +1 or -1, from the way that a diagram pairs the external fermions. */
int diagram_sign(const tree *root, int legs);

#endif
