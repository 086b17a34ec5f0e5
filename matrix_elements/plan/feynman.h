/* External states and propagators, as terms of the graph. structures.h has the vertices.
 *
 * With every i taken out, the Standard Model's couplings are real, and an amplitude is a product of
 * vertices and of
 *
 *   -1 / D for a scalar,   -(P-slash + m) / D for a fermion,   (g - P P / M^2) / D for a vector,
 *
 * where D = P^2 - M^2 + i M width. Vectors start as real linear polarisations, so a current of
 * gluons and photons stays real. A Dirac spinor is two Weyl spinors, each a node of its own, so a
 * chirality that vanishes costs nothing. An antifermion's row spinor is kept as its charge
 * conjugate, a column, and shares the fermion's kernels.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_FEYNMAN_H
#define FPE_ME_PLAN_FEYNMAN_H

#include "matrix_elements/plan/graph.h"
#include "matrix_elements/process/skeleton.h"

typedef enum chirality { LEFT, RIGHT } chirality;

/* A boson's current, which counts as LEFT, or one chirality of a fermion's. */
typedef struct field {
  const branch *branch;
  chirality chirality;
  value value;
} field;

typedef struct feynman {
  graph *graph;
  const skeleton *skeleton;
  double mass_unit;
  int colours;
  map denominators;
} feynman;

/* An external leg's states, by chirality. State k of a node has helicity -1, (0,) +1 in turn if the
 * leg is incoming, and the opposite if not. A massless fermion's nodes have one state each. */
void feynman_external(feynman *f, int leg, value out[2]);

/* Fermion legs anticommute: the sign of sorting those of `first`, then those of `second`. */
int feynman_sign(const feynman *f, const branch *first, const branch *second);

/* Whether a branch's propagator is a *pole*: one with a width, or that of a colourless vector. */
bool feynman_is_pole(const feynman *f, const branch *b);

/* Applies a branch's propagator to its source, by chirality, in place. */
void feynman_propagate(feynman *f, const branch *b, value parts[2]);
/* The same for a fermion, with any scalar for the mass in its numerator. */
void feynman_propagate_fermion(feynman *f, const branch *b, value mass, value parts[2]);

/* The product of a current and a source of the same chirality. */
term feynman_contract(const feynman *f, field current, field source);

#endif
