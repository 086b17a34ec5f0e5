/* The last steps of a plan: from each flow's row of amplitudes to the weights of flows and of
 * helicities.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_ROWS_H
#define FPE_ME_PLAN_ROWS_H

#include "matrix_elements/colour/matrix.h"
#include "matrix_elements/plan/columns.h"
#include "matrix_elements/plan/plan.h"
#include "matrix_elements/plan/schedule.h"

/* Fills in where the plan has these weights, and its helicity rows. */
void rows_schedule(schedule *s, const skeleton *k, const columns *c, const numbering *n,
                   const colour_matrix *m, plan *out);

#endif
