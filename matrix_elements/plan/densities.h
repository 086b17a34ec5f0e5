/* Density matrices: what is left of one side of a diagram once its helicities are summed. The trace
 * of the two sides' is the diagram's square.
 *
 * What is made lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_DENSITIES_H
#define FPE_ME_PLAN_DENSITIES_H

#include "matrix_elements/plan/factors.h"

/* A vector has a real and an imaginary part; a fermion has left-left, right-right and left-right; a
 * scalar has one number. */
enum { DENSITY_PARTS = 3 };

typedef struct density {
  value parts[DENSITY_PARTS];
  value scale; /* that multiplies them all, if it has a node */
} density;

/* Of a current or a source, given by chirality in each of `count` sectors. It changes those. */
density density_of(splitter *cores, const skeleton *k, const branch *b, value (*sectors)[2],
                   size_t count);

value density_trace(graph *g, spin s, const density *a, const density *b);

#endif
