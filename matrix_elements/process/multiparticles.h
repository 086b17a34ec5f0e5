/* Names for several particles: MadGraph's p, j, l+, l-, vl, vl~ and all, and the user's own.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_MULTIPARTICLES_H
#define FPE_ME_PROCESS_MULTIPARTICLES_H

#include "matrix_elements/model/model.h"
#include "matrix_elements/process/tokens.h"

/* Indices into the model, each once. */
typedef LIST(int) species_list;

/* As in "z h | a". There is at least one, and none is empty. */
typedef LIST(species_list) alternatives;

typedef struct multiparticle {
  const char *name;
  alternatives members;
} multiparticle;

typedef struct vocabulary {
  pool *pool;
  const fpe_me_model *model;
  LIST(multiparticle) defined;
  /* The model that MadGraph would have at this point of a script, if it is not `model`. That
   * decides whether p and j have the b. */
  const char *earlier_model;
} vocabulary;

/* What a particle's or a multiparticle's name stands for. None if it is neither. */
alternatives vocabulary_find(vocabulary *v, const char *name);

/* The same, where there must be exactly one. */
species_list vocabulary_list(vocabulary *v, const char *name);

/* Reads names, and the '|' between them, up to any other mark. */
alternatives vocabulary_read(vocabulary *v, tokens *at);

/* Reads what follows "define", as in "q = p / g". */
void vocabulary_define(vocabulary *v, tokens *at);

/* Does what "import model" does to a p and a j that are already defined: they lose the photon, and
 * have the b only if it is massless. */
void vocabulary_import(vocabulary *v, const char *model);

#endif
