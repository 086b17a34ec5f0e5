/* Packs a plan's buffers into the workspace of one event. */
#ifndef FPE_ME_BACKENDS_CPU_SLOTS_H
#define FPE_ME_BACKENDS_CPU_SLOTS_H

#include "matrix_elements/plan/plan.h"

/* Rewrites every slot that the plan names, and `slots`. Its buffers mean nothing afterwards, and
 * after a failure nor does the rest. */
fpe_me_code slots_allocate(plan *p, fpe_me_error *error);

#endif
