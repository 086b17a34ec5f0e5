/* SLHA parameter cards.
 *
 * The file stays the caller's. On failure the model is unchanged. */
#ifndef FPE_ME_MODEL_CARD_H
#define FPE_ME_MODEL_CARD_H

#include <stdio.h>

#include "fpe/me.h"

/* fpe_me_model_read_card on an open file. `name` is for messages. */
fpe_me_code fpe_me_model_read_card_stream(fpe_me_model *model, FILE *file, const char *name,
                                          fpe_me_error *error);

/* The same for a restriction, which must give every parameter, and in which a width may be "auto".
 */
fpe_me_code card_read_restriction(fpe_me_model *model, FILE *file, const char *name,
                                  fpe_me_error *error);

#endif
