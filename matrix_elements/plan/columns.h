/* What the columns of a row hold, and which helicities they are the amplitudes of.
 *
 * A row is a run of *panels*, each one node's states. There is a panel for each sector, unless the
 * process is its own mirror image: see plan/mirror.h. All memory is in the graph's pool. */
#ifndef FPE_ME_PLAN_COLUMNS_H
#define FPE_ME_PLAN_COLUMNS_H

#include "matrix_elements/plan/numbering.h"

/* A column's square, times the factor, is the weight of a row of the helicity table. */
typedef struct column_use {
  int32_t helicity;
  double factor;
} column_use;

typedef struct columns {
  size_t panel_count;
  value *panels;    /* [group][flow][panel] */
  size_t row_count; /* of those: groups times flows */
  unsigned legs;    /* that the columns of a panel run over */
  unsigned count;
  /* If not 0, the panels are real and on these legs too. The states of the one more leg, which are
   * linear polarisations, pass for a real and an imaginary part. */
  unsigned real_leg;
  /* The halves of a row are P and Q, and a rotation makes the amplitudes P - i Q and P + i Q. */
  bool has_halves;
  int use_count;       /* for each column: 1, or 2 with its mirror image */
  column_use *uses[2]; /* [count] */
} columns;

/* A column for each helicity. */
columns columns_plain(const recursion *r, const amplitudes *a, const numbering *n);

#endif
