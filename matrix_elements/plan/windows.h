/* What '$' does in madevent: a channel gets no event in which one of its vetoed propagators is
 * near its pole. The squared amplitude itself keeps all its diagrams. */
#ifndef FPE_ME_PLAN_WINDOWS_H
#define FPE_ME_PLAN_WINDOWS_H

#include "matrix_elements/plan/numbering.h"

/* An interval of the squared mass of some outgoing legs, in GeV^2. Without legs it is empty. */
typedef struct window {
  unsigned legs;
  double least, most;
} window;

/* [channel_count][legs - 3], in the planner's pool. NULL if all would be empty. */
window *windows_build(const recursion *r, const diagram_list *diagrams, const numbering *n);

#endif
