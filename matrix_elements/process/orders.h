/* The coupling orders that MadGraph adds to those that a process gives.
 *
 * A failure leaves through the planner's pool: see base/pool.h. */
#ifndef FPE_ME_PROCESS_ORDERS_H
#define FPE_ME_PROCESS_ORDERS_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/process/syntax.h"

/* Adds the model's own limits, and one on WEIGHTED if no orders are given. A decay gets that one
 * only within a chain. */
void reaction_settle_orders(pool *p, const fpe_me_model *model, reaction *r, bool is_in_chain);

#endif
