/* A vertex as terms of the graph: its Lorentz structures, lowered to kernels, for each colour flow
 * that it makes.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_STRUCTURES_H
#define FPE_ME_PLAN_STRUCTURES_H

#include "matrix_elements/plan/feynman.h"

typedef struct source_term {
  flow flow;
  chirality chirality;
  term term;
} source_term;
typedef LIST(source_term) source_term_list;

/* Adds what a rule makes of its inputs, on the way to the branch `b`. If `flows` is NULL, colour is
 * left out. */
void structures_apply(feynman *f, const branch *b, const rule *r, const field *inputs,
                      const flow *flows, source_term_list *out);

typedef LIST(flow) flow_list;

/* Adds the flows that a rule makes of its inputs', whatever its Lorentz structures make. */
void structures_list_flows(const feynman *f, const branch *b, const rule *r, const flow *flows,
                           flow_list *out);

/* The flow that one of a rule's colour terms makes of its inputs' flows, and the loops it closes.
 */
flow structures_fuse_flows(const rule *r, const colour_term *t, const flow *flows, int *loops);

#endif
