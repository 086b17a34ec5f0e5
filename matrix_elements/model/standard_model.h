/* The built-in model. It is read from standard.model as a UFO model is from its lines, and is
 * stricter about the values of its parameters. */
#ifndef FPE_ME_MODEL_STANDARD_MODEL_H
#define FPE_ME_MODEL_STANDARD_MODEL_H

#include "matrix_elements/model/ufo/ufo.h"

/* As ufo_parse. */
fpe_me_code standard_model_parse(fpe_me_model *model, fpe_me_error *error);

/* Fails if a free quantity's input is out of range, or does not fit the others'. */
fpe_me_code standard_model_check(const ufo *u, int index, fpe_me_error *error);

/* Whether a block in which it has no parameter could matter to it. Its entries have one index. */
bool standard_model_knows_block(const char *block);

/* Whether MadGraph's Standard Model could have a parameter at an address where this one has none.
 */
bool standard_model_keeps_zero(const fpe_me_model *model, const address *at);

#endif
