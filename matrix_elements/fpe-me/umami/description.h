/* What a host needs besides a library: the files in which MadGraph7 keeps it. */
#ifndef FPE_ME_UMAMI_DESCRIPTION_H
#define FPE_ME_UMAMI_DESCRIPTION_H

#include "matrix_elements/hosts/umami/family.h"

#include <stdio.h>

typedef struct library {
  char name[48];
  family family;
  fpe_me_subprocess *subprocesses; /* each flavour's */
} library;

/* One entry of subprocesses.json. */
void description_write(FILE *out, const fpe_me_model *model, const library *self);

/* An SLHA card with the model's free parameters. */
void card_write(FILE *out, const fpe_me_model *model);

#endif
