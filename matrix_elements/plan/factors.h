/* Takes an event's scalars out of finished diagrams: denominators, and powers of g_s and of masses.
 *
 * What is left, a diagram's *core*, is the same for a photon and a Z between light fermions, and
 * has no widths, so that plan/mirror.h can halve it. The scalars are applied last.
 *
 * What is made lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_FACTORS_H
#define FPE_ME_PLAN_FACTORS_H

#include "matrix_elements/plan/amplitudes.h"
#include "matrix_elements/plan/diagrams.h"

typedef const struct factored *factored_pointer;

/* Remembers each node's core. All zeros but for the graph is a start. */
typedef struct splitter {
  graph *graph;
  bool keeps_real_scalars; /* it takes out only poles, and what is complex */
  map indices;             /* into `known` */
  LIST(factored_pointer) known;
} splitter;

/* If the values that are not zero have the same scalars, and one of those is complex, this puts
 * their cores in their place and returns the product. Otherwise it returns no node. */
value factors_take_common(splitter *s, value *values, size_t count);

/* For the methods but SUM_CURRENTS. Each amplitude becomes a sum of scalars times cores. With
 * FINISH_DIAGRAMS, each weight becomes one of scalars times the norms of cores. */
void factors_take_out(graph *g, method how, amplitudes *a, diagram_list *diagrams);

#endif
