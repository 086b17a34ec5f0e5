/* Particles that the process restricts to some helicities, as in "w+{0}".
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_POLARISED_H
#define FPE_ME_PLAN_POLARISED_H

#include "matrix_elements/plan/feynman.h"

/* Turns the states from feynman_external into those of the leg's polarisation, in its order. They
 * are helicity states, so a vector's are not linear. */
void polarised_external(feynman *f, int leg, value states[2]);

/* As feynman_propagate, for a particle that decays with these helicities. */
void polarised_propagate(feynman *f, const branch *b, polarisation wanted, value parts[2]);

#endif
