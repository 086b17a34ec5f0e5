/* Lepage's VEGAS grid: a map of the unit cube onto itself that learns where an integrand is large.
 */
#ifndef FPE_ME_XSEC_VEGAS_H
#define FPE_ME_XSEC_VEGAS_H

#include "fpe/me_kinematics.h"

enum { VEGAS_BINS = 40 };

typedef struct vegas_axis {
  double edges[VEGAS_BINS + 1];
  double squares[VEGAS_BINS]; /* of the weights since the last refinement */
} vegas_axis;

typedef struct vegas {
  vegas_axis *axes; /* the caller's */
  int dimensions;
  size_t hits;
} vegas;

void vegas_start(vegas *grid, vegas_axis *axes, int dimensions);

/* Draws a point, notes its bins for vegas_learn, and returns the Jacobian. */
double vegas_draw(const vegas *grid, fpe_me_random *random, double *point, uint8_t *bins);

/* `weight` is the integrand times the Jacobian. */
void vegas_learn(vegas *grid, const uint8_t *bins, double weight);

/* Moves the edges, if enough has been learnt. */
void vegas_refine(vegas *grid);

#endif
