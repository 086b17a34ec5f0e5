/* Flavour grouping: one matrix element for whole families, such as "g _quark > t t~ _quark", and a
 * number with each event that says which of their members it has. */
#ifndef FPE_ME_HOSTS_MADEVENT_FLAVOURS_H
#define FPE_ME_HOSTS_MADEVENT_FLAVOURS_H

#include "matrix_elements/hosts/madevent/subprocess.h"

/* Turns what has been read into the subprocess of one flavour, from 1. A configuration that has no
 * diagram for that flavour loses its channel. */
fpe_me_code flavour_choose(subprocess *sub, int flavour, const fpe_me_model *model,
                           fpe_me_error *error);

#endif
