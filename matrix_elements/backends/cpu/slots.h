/* Packs a plan's buffers into the workspace of one event. */
#ifndef FPE_ME_BACKENDS_CPU_SLOTS_H
#define FPE_ME_BACKENDS_CPU_SLOTS_H

#include "matrix_elements/plan/plan.h"

/* Makes a view of the plan in which every slot is rewritten, `slots` is set, and followers are
 * found. Its buffers mean nothing. Close its memory, even on failure. */
fpe_me_code slots_allocate(const plan *p, plan *packed, fpe_me_error *error);

#endif
