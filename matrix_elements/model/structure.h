/* What a vertex is made of: a sum of couplings times colour and Lorentz structures.
 *
 * Legs are numbered as the vertex lists them. The model owns all that these point to. */
#ifndef FPE_ME_MODEL_STRUCTURE_H
#define FPE_ME_MODEL_STRUCTURE_H

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

enum { VERTEX_MAX_LEGS = 6, FACTOR_MAX_VECTORS = 8, TERM_MAX_FACTORS = 12, SERIES_MAX_TERMS = 9 };

/* A number as a function of g_s: the sum of terms[k] g_s^(least + k). Zero has no terms. */
typedef struct series {
  double complex value; /* at the card's g_s */
  int least, count;
  bool is_irregular; /* it is no such sum, and only `value` holds */
  double complex terms[SERIES_MAX_TERMS];
} series;

/* With all legs outgoing, leg i's colour index is joined to the anticolour index of leg next[i], or
 * next[i] is -1. An octet has both, and its generators are normalised to Tr(t t) = 1. */
typedef struct colour_term {
  double complex coefficient;
  int power; /* of the number of colours */
  int8_t next[VERTEX_MAX_LEGS];
} colour_term;

/* An `obstacle` names what the engine lacks for it, or is NULL. */
typedef struct colour_structure {
  int legs, count;
  const colour_term *terms;
  bool is_of_f; /* it joins octets alone, with f alone: it is one ring, and has no U(1) part */
  const char *obstacle;
} colour_structure;

/* A vector is a leg's own, or with VERTEX_MAX_LEGS added, its incoming momentum. */
typedef struct lorentz_factor {
  enum {
    FACTOR_DOT,
    FACTOR_EPSILON, /* the determinant of four vectors' components t, x, y, z */
    FACTOR_CHAIN,   /* row-bar, each vector slashed, column; the two spinors anticommute */
    FACTOR_TRIPLE   /* (a.b) (pa - pb).c, and cyclic */
  } kind;
  int row, column; /* of a chain */
  int count;
  int vectors[FACTOR_MAX_VECTORS];
} lorentz_factor;

/* Its factors, times the legs that are scalars. Each fermion has one chirality in it. */
typedef struct lorentz_term {
  double complex coefficient;
  int right_handed; /* bit i: leg i */
  int dimension;    /* in GeV, of the coupling that goes with it */
  int count;
  const lorentz_factor *factors;
} lorentz_term;

typedef struct lorentz_structure {
  int legs, count;
  const lorentz_term *terms;
  const char *obstacle;
} lorentz_structure;

/* The coupling is the UFO's: i times the Lagrangian's. */
typedef struct vertex_term {
  const colour_structure *colour;
  const lorentz_structure *lorentz;
  const series *coupling;
  const char *coupling_name;
} vertex_term;

#endif
