/* A UFO model: what its files declare, and the values of its parameters.
 *
 * python/ufo/ turns the files into lines of text, once. All that follows is done here, so another
 * restriction or card needs no Python. All memory is in the `ufo`'s own pool. */
#ifndef FPE_ME_MODEL_UFO_UFO_H
#define FPE_ME_MODEL_UFO_UFO_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/model/model.h"
#include "matrix_elements/model/ufo/formula.h"

#include <stdio.h>
#include <string.h>

enum { ADDRESS_MAX_INDICES = 4, NO_QUANTITY = -1, PDG_W = 24 };

/* Where a card has a parameter. */
typedef struct address {
  const char *block; /* in lower case */
  int count, indices[ADDRESS_MAX_INDICES];
} address;

typedef struct address_text {
  char text[128];
} address_text;

/* For messages: "nmix 1 2". */
address_text address_spell(const address *at);

/* A parameter or a coupling. */
typedef struct quantity {
  const char *name;
  enum { EXTERNAL, INTERNAL, COUPLING } kind;
  address address; /* if external */
  double input;    /* likewise; NaN for a width that a restriction leaves to MadGraph */
  formula formula;
  bool is_real;       /* the formula's real part counts, unless masses are complex */
  bool is_restricted; /* by fpe_me_model_restrict */
  /* A restriction may tie it: it is then `factor` times another quantity, or times 1. */
  bool is_tied;
  int other;
  double factor;

  /* From ufo_derive. */
  double value;                /* its real part, with real masses */
  double complex complex_mass; /* if it is a mass that the card sets. Otherwise 0 */
  int auto_width;              /* one that it follows and that is still "auto", or NO_QUANTITY */
  bool is_evaluated, follows_restricted;
} quantity;

static inline bool quantity_is_free(const quantity *q) {
  return q->kind == EXTERNAL && !q->is_tied;
}

static inline void quantity_tie(quantity *q, int other, double factor) {
  q->is_tied = true;
  q->other = other;
  q->factor = factor;
}

/* MadGraph knows some parameters by their names. */
static inline bool quantity_is_named(const quantity *q, const char *name) {
  return q->kind != COUPLING && strcmp(q->name, name) == 0;
}

typedef struct particle_source {
  int mass, width; /* quantities */
} particle_source;

typedef struct electroweak {
  int w_mass, z_mass, alpha, fermi; /* quantities */
} electroweak;

typedef struct ufo {
  const char *words; /* the lines, cut up */
  LIST(quantity) quantities;
  series *values; /* [quantities.count] */
  LIST(coupling_order) orders;
  LIST(particle) particles;
  LIST(particle_source) particle_sources;
  LIST(vertex) vertices;   /* the model has those that fpe_me_model_restrict leaves */
  bool has_free_w_mass;    /* in place of G_F, by the complex-mass scheme */
  electroweak electroweak; /* if so */
  char auto_card[320];     /* the restriction that has left a width as "auto", if one has */
  pool memory;
} ufo;

/* The lines for a model's folder, from the cache or from Python. The caller frees the text. */
fpe_me_code ufo_read_folder(const char *folder, char **text, fpe_me_error *error);

/* Makes a zeroed model the one that such lines describe, without a restriction. Destroy the model
 * whether or not this succeeds. */
fpe_me_code ufo_parse(fpe_me_model *model, const char *text, fpe_me_error *error);

/* A formula in the lines' form, which it cuts up. A failure leaves through the pool. */
formula ufo_parse_formula(pool *scratch, ufo *u, char *text);

/* Evaluates all quantities, and gives the particles their masses. A value that is not finite is no
 * failure: see vertex_check and particle_check. */
void ufo_derive(fpe_me_model *model);

/* The external quantity at an address, or NO_QUANTITY. */
int ufo_find(const ufo *u, const address *at);

/* Takes the present values as a restriction: ties what is 0, 1 or alike, and drops the vertices
 * that then vanish. */
fpe_me_code ufo_restrict(fpe_me_model *model, fpe_me_error *error);

/* Changes a model that has no restriction yet to the complex-mass scheme. */
fpe_me_code ufo_make_masses_complex(fpe_me_model *model, fpe_me_error *error);

/* The W mass at tree level, or 0 if these give no real one. */
double ufo_w_mass(double alpha, double fermi, double z_mass);

#endif
