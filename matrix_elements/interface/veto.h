/* Applies a plan's windows to a batch that has been evaluated. */
#ifndef FPE_ME_INTERFACE_VETO_H
#define FPE_ME_INTERFACE_VETO_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/plan/plan.h"

/* Each value and share of a channel that has the event in a window becomes 0. */
void veto_apply(const plan *p, const event_batch *b);

#endif
