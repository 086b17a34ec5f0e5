/* Finds the engine's diagram for a configuration whose particles may not be quite its own.
 *
 * configs.inc names t-channel propagators only for one of a group's subprocesses: in the others
 * they may be other particles of the same mass. With flavour grouping it names whole families. */
#ifndef FPE_ME_HOSTS_MADEVENT_LIKENESS_H
#define FPE_ME_HOSTS_MADEVENT_LIKENESS_H

#include "matrix_elements/hosts/madevent/subprocess.h"

/* The channel of `planned`, from 1, that is most like one of the subprocess's; or 0 if none is like
 * it. `is_exact` says that all their particles are the same. */
int32_t channel_like(const subprocess *sub, int32_t channel, const fpe_me_process *planned,
                     const fpe_me_model *model, bool *is_exact);

/* Keeps the subprocess's channels that `planned` has one like, and gives them its particles. */
fpe_me_code channels_keep(subprocess *sub, const fpe_me_process *planned, const fpe_me_model *model,
                          fpe_me_error *error);

#endif
