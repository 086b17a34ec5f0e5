/* One product of a general vertex's Lorentz structure, on its inputs, with one leg left open.
 *
 * Every fermion's field is a column: see feynman.h. A chain then reads the same from either end,
 * but for a sign at each gamma matrix, so Majorana fermions and vertices that break the fermions'
 * flow need nothing of their own.
 *
 * A failure leaves through the planner's pool: see base/pool.h. */
#ifndef FPE_ME_PLAN_MONOMIALS_H
#define FPE_ME_PLAN_MONOMIALS_H

#include "matrix_elements/plan/feynman.h"

/* A rule at work: the fields on its vertex's legs, but the one that leads to `result`. */
typedef struct junction {
  feynman *feynman;
  const rule *rule;
  const branch *result;
  field inputs[VERTEX_MAX_LEGS];
} junction;

/* factor * scalar * open. A part that it lacks is NO_NODE; a scalar result has no open part. */
typedef struct monomial {
  double factor;
  node_id scalar, open;
  chirality chirality;
  bool is_zero;
} monomial;

/* Whether the inputs have the term's chiralities. */
bool monomial_fits(const junction *j, const lorentz_term *t);

/* Without the term's coefficient, but with its powers of the mass unit, and these of g_s. */
monomial monomial_build(const junction *j, const lorentz_term *t, int gs_power);

#endif
