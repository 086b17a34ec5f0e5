/* Feynman rules in unitary gauge, less their colour factors. Every line is taken as incoming. */
#ifndef FPE_ME_TESTS_ORACLE_RULES_H
#define FPE_ME_TESTS_ORACLE_RULES_H

#include <complex.h>
#include <stdlib.h>

#include "matrix_elements/tests/oracle/oracle.h"

enum { GLUON = 21, PHOTON, Z_BOSON, W_BOSON, HIGGS };

typedef struct theory {
  oracle_parameters given;
  double gs, g, g_prime, sin_w, cos_w, vev;
} theory;

/* The wave is a column spinor for a fermion, a row for an antifermion, a vector with its index up,
 * or a number in its first entry. */
typedef struct line {
  int pdg;
  double p[4];
  double complex wave[4];
} line;

static inline bool is_fermion(int pdg) {
  return abs(pdg) < GLUON;
}

static inline int antiparticle(int pdg) {
  return is_fermion(pdg) || abs(pdg) == W_BOSON ? -pdg : pdg;
}

theory theory_derive(const oracle_parameters *parameters);

bool vertex_exists(const theory *model, const int *pdg, int count);

/* The four-gluon vertex has three terms of different colour. In term t, lines
 * quartic_pairs[t][0] and [1] meet in one structure constant, and [2] and [3] in the other. */
extern const int quartic_pairs[3][4];

double complex vertex_value(const theory *model, const line *lines, int count, int term);

/* Turns a vertex's derivative by a wave into the wave that leaves the propagator. */
void line_propagate(const theory *model, line *off_shell, bool has_width);

line line_external(const theory *model, int pdg, bool incoming, const double *p, int helicity);

#endif
