/* A whole subprocess: its core, and the decays of its particles, as in
 * "g g > t t~, (t > w+ b, w+ > e+ ve), t~ > w- b~".
 *
 * A failure leaves through the planner's pool: see base/pool.h. */
#ifndef FPE_ME_PROCESS_CHAIN_H
#define FPE_ME_PROCESS_CHAIN_H

#include "matrix_elements/process/variants.h"

/* One reaction, in which each decay's products take their parent's place. */
reaction chain_join(pool *p, const fpe_me_model *model, const statement *s, const variant *core);

/* That of a text, which must have one subprocess. */
reaction chain_read(pool *p, const fpe_me_model *model, const char *text);

#endif
