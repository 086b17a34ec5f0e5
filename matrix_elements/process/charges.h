/* What all of a model's vertices conserve, be it electric charge, a flavour or a baryon number, as
 * one number for each particle. It rules out most subprocesses without a search for diagrams.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_CHARGES_H
#define FPE_ME_PROCESS_CHARGES_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/model/model.h"

/* A prime. Charges add modulo this. */
enum { CHARGE_MODULUS = 2147483647 };

/* [particle] */
const uint32_t *charges_find(pool *p, const fpe_me_model *model);

#endif
