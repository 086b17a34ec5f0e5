/* MadGraph's syntax: "define q = u d; g q > t{L} t~ q QED<=2 / z, (t > w+ b, w+ > l+ vl) @1".
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_SYNTAX_H
#define FPE_ME_PROCESS_SYNTAX_H

#include "matrix_elements/process/multiparticles.h"
#include "matrix_elements/process/reaction.h"

typedef struct stage *stage_pointer;

/* A process or a decay as it is written. */
typedef struct stage {
  reaction shape;                         /* all but its particles, and without its decays */
  species_list members[FPE_ME_MAX_LEGS];  /* of each leg */
  const char *required, *vetoes, *orders; /* as text that needs no definitions */
  LIST(stage_pointer) decays;
} stage;

/* A stage with its decays. */
typedef struct statement {
  stage *core;
  int number;         /* after its '@', or else its place from 1 */
  const char *ending; /* the '@' and what follows it, or "" */
  reaction overall;   /* only its limits: those on the whole chain */
} statement;

typedef LIST(statement) statement_list;

/* There is at least one. */
statement_list syntax_read(pool *p, const fpe_me_model *model, const char *text);

/* Adds a limit, as the last one. */
void reaction_limit(pool *p, reaction *r, int order, int least, int most);

/* "{T}", or "" for none. */
const char *polarisation_text(pool *p, polarisation x);

#endif
