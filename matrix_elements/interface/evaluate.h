/* The two ways to evaluate a batch, and what the GPU's borrows from the CPU's. */
#ifndef FPE_ME_INTERFACE_EVALUATE_H
#define FPE_ME_INTERFACE_EVALUATE_H

#include "matrix_elements/interface/process.h"

/* Checks channels and random numbers. `first` events of the caller's batch come before these. */
fpe_me_code events_check(const fpe_me_process *process, const fpe_me_batch *b, size_t first,
                         fpe_me_error *error);

/* Gives an event a quiet NaN and a status. */
void event_flag(const fpe_me_batch *b, size_t event, fpe_me_status status);

/* A batch on the host must have passed events_check. */
fpe_me_code cpu_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                         fpe_me_error *error);
fpe_me_code device_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                            residence where, fpe_me_error *error);

#endif
