/* The numbering of helicities, flows and channels: the caller's tables, checked, or our own.
 *
 * A table that does not fit the process is a failure, which leaves through the pool. */
#ifndef FPE_ME_PLAN_NUMBERING_H
#define FPE_ME_PLAN_NUMBERING_H

#include "matrix_elements/plan/amplitudes.h"
#include "matrix_elements/plan/diagrams.h"

/* All of it is in the graph's pool. */
typedef struct numbering {
  size_t helicity_count, flow_count, channel_count;
  int8_t *helicities;
  int32_t *rows; /* [sector][state]: the row in `helicities` of each state of an amplitude */
  int32_t *tags;
  flow *flows;
  fpe_me_propagator *propagators;
  value *weights;   /* [channel_count] */
  size_t *order;    /* the channel of each diagram; neighbours here share their currents */
  uint8_t *allowed; /* [1 + channel_count][flow_count]; the first row is all ones */
} numbering;

/* `diagrams` is empty if no channels are planned. */
numbering numbering_build(const recursion *r, const amplitudes *a, const diagram_list *diagrams,
                          const fpe_me_numbering *given);

#endif
