/* Proves that a plan cannot overflow, by bounding every node.
 *
 * Scaled momenta and masses are at most 1, and the kernels are bilinear, so only a division can
 * make a value large. Each divisor is held above a power of 1 / slack. This finds, for each
 * precision, the largest slack and the scale of the external states that keep all bounds in range.
 *
 * A precision that cannot run the plan is no failure: its guard says so. */
#ifndef FPE_ME_PLAN_RANGE_H
#define FPE_ME_PLAN_RANGE_H

#include "matrix_elements/plan/columns.h"
#include "matrix_elements/plan/plan.h"

/* `normalisation` is the constant that takes the colour sum to |M|^2. */
void range_set_guards(const recursion *r, const columns *c, const numbering *n,
                      double normalisation, plan *out);

#endif
