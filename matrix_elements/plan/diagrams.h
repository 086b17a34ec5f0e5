/* The channels: each diagram of three-point vertices, and its square summed over helicities.
 *
 * Where diagrams are not finished one by one, each side of a diagram's cut is reduced to its
 * density matrix, summed over its own helicities, and the weight is the trace of the two.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_DIAGRAMS_H
#define FPE_ME_PLAN_DIAGRAMS_H

#include "matrix_elements/plan/currents.h"

typedef struct diagram {
  int32_t current, source; /* trees */
  value weight;
} diagram;

typedef LIST(diagram) diagram_list;

/* If the model has shared channels, a "diagram" is one of those that share one. */
diagram_list diagrams_build(recursion *r);

/* Writes the legs - 3 propagators. */
void diagram_list_propagators(const recursion *r, const diagram *d, fpe_me_propagator *out);

/* A diagram's propagators, each from the side without leg 0, in order. */
typedef struct signature {
  uint64_t propagators[FPE_ME_MAX_LEGS];
  size_t diagram;
} signature;

signature diagram_sign(const skeleton *s, const fpe_me_propagator *propagators, size_t index);
int signatures_compare(const void *a, const void *b);

/* Two orders at each vertex of three gluons. */
enum { DIAGRAM_MAX_FLOWS = 1 << (FPE_ME_MAX_LEGS - 2) };

/* Writes the flows that the diagram has at leading order in colour, and returns how many. */
size_t diagram_list_flows(const recursion *r, const diagram *d, flow out[DIAGRAM_MAX_FLOWS]);

#endif
