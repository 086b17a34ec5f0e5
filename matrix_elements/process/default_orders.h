/* The coupling orders that MadGraph adds to those that a process gives.
 *
 * A failure leaves through the planner's pool: see base/pool.h. */
#ifndef FPE_ME_PROCESS_DEFAULT_ORDERS_H
#define FPE_ME_PROCESS_DEFAULT_ORDERS_H

#include "matrix_elements/process/variants.h"

/* Adds the model's own limits, and one on WEIGHTED if no orders are given: the least at which any
 * of the variants has a diagram. A decay gets that one only within a chain. */
void stage_settle_orders(pool *p, const fpe_me_model *model, stage *s, variant_list variants,
                         bool is_in_chain);

/* It leaves nothing in the pool. */
bool reaction_has_diagrams(pool *p, const fpe_me_model *model, const reaction *r);

#endif
