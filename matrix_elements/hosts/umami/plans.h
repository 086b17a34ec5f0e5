/* The planned flavours of this library. A host makes an instance for each of its threads, and those
 * with the same parameters share their plans. Any thread may call these. */
#ifndef FPE_ME_HOSTS_UMAMI_PLANS_H
#define FPE_ME_HOSTS_UMAMI_PLANS_H

#include "matrix_elements/hosts/umami/family.h"
#include "matrix_elements/hosts/umami/setup.h"

extern umami_setup setup;

/* The set-up's model with a card. `*model` is the caller's to destroy, even on failure. */
fpe_me_code setup_open_model(const char *card, fpe_me_model **model, fpe_me_error *error);

/* Fails if the parameters change the numbering, which the host has from the set-up's description.
 * What is acquired must be released; NULL may be too. */
fpe_me_code plans_acquire(const fpe_me_model *model, const family **out, fpe_me_error *error);
void plans_release(const family *plans);

/* With the parameters that were last acquired, or else the set-up's. */
void plans_copy_masses(double *masses);

#endif
