/* What the engine does in any job of madevent's, whichever way it is called. */
#ifndef FPE_ME_HOSTS_MADEVENT_JOB_H
#define FPE_ME_HOSTS_MADEVENT_JOB_H

#include "fpe/me.h"

/* Whether an environment variable has this value. */
bool variable_is(const char *name, const char *value);

/* Sets the options that FPE_ME_PRECISION, FPE_ME_ISA, FPE_ME_DEVICE and FPE_ME_THREADS give. */
fpe_me_code job_options_read(fpe_me_options *options, fpe_me_error *error);

/* Gives the flagged events of an evaluated batch weight zero, counts them, and prints the first. */
void flagged_drop(const fpe_me_batch *batch, int legs, size_t *count);
void flagged_sum_up(size_t count);

/* For a tool that wants to know that the engine ran, as `fpe run --engine` does. */
void use_announce(void);

#endif
