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

enum { ADDRESS_MAX_INDICES = 4, NO_QUANTITY = -1 };

/* Where a card has a parameter. */
typedef struct address {
  const char *block; /* in lower case */
  int count, indices[ADDRESS_MAX_INDICES];
} address;

/* A parameter or a coupling. Its formula uses only earlier ones. */
typedef struct quantity {
  const char *name;
  enum { EXTERNAL, INTERNAL, COUPLING } kind;
  address address; /* if external */
  double input;    /* likewise; NaN for a width that a restriction leaves to MadGraph */
  formula formula;
  /* A restriction may tie it: it is then `factor` times another quantity, or times 1. */
  bool is_tied;
  int other;
  double factor;
} quantity;

typedef struct particle_source {
  int mass, width; /* quantities */
} particle_source;

typedef struct ufo {
  LIST(quantity) quantities;
  series *values; /* [quantities.count] */
  LIST(coupling_order) orders;
  LIST(particle) particles;
  LIST(particle_source) particle_sources;
  LIST(vertex) vertices;
  pool memory;
} ufo;

/* The lines for a model's folder, from the cache or from Python. The caller frees the text. */
fpe_me_code ufo_read_folder(const char *folder, char **text, fpe_me_error *error);

/* Makes a zeroed model the one that such lines describe, without a restriction. Destroy the model
 * whether or not this succeeds. */
fpe_me_code ufo_parse(fpe_me_model *model, const char *text, fpe_me_error *error);

/* Evaluates all quantities, and gives the particles their masses. A value that is not finite is no
 * failure: see vertex_check and particle_check. */
void ufo_derive(fpe_me_model *model);

/* The external quantity at an address, or NO_QUANTITY. */
int ufo_find(const ufo *u, const address *at);

/* Sets the external quantities that a card gives. As in MadGraph, it passes over the others and the
 * tied ones. With `takes_auto`, a width may be "auto". On failure the model is unchanged. */
fpe_me_code ufo_read_card(fpe_me_model *model, FILE *file, const char *name, bool takes_auto,
                          fpe_me_error *error);

/* Takes the present values as a restriction: ties what is 0, 1 or alike, and drops the vertices
 * that then vanish. */
fpe_me_code ufo_restrict(fpe_me_model *model, fpe_me_error *error);

#endif
