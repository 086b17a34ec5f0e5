/* A process that has diagrams, but whose amplitudes are all zero: chirality forbids each of them.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_ZEROS_H
#define FPE_ME_PLAN_ZEROS_H

#include "matrix_elements/plan/amplitudes.h"

/* Gives amplitudes that have no sums the flows of their diagrams and one sector, so that the plan
 * has rows to fill with zeros, and a helicity and a flow to choose. */
void zeros_fill(const recursion *r, amplitudes *a);

#endif
