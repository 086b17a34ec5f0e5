/* The amplitude of each colour flow, for each group of cuts and each sector of massless fermions'
 * helicities.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_AMPLITUDES_H
#define FPE_ME_PLAN_AMPLITUDES_H

#include "matrix_elements/plan/currents.h"

typedef struct amplitudes {
  LIST(flow) flows; /* those that occur, in MadGraph's order */
  LIST(unsigned) sectors;
  keyed_value_list sums;
  map *indices; /* [group]: into `sums` */
} amplitudes;

amplitudes amplitudes_build(recursion *r);

/* A scalar with a state for each helicity of the other legs, or zero. */
value amplitudes_find(const amplitudes *a, int group, flow f, unsigned sector);

#endif
