/* MadGraph's process syntax: "g u > t t~ u QED<=2 / z".
 *
 * A reaction holds no memory. After a failure it is not to be used. */
#ifndef FPE_ME_PROCESS_SYNTAX_H
#define FPE_ME_PROCESS_SYNTAX_H

#include "matrix_elements/model/model.h"

typedef enum coupling_order { ORDER_QCD, ORDER_QED, ORDER_WEIGHTED, ORDER_COUNT } coupling_order;

typedef struct reaction {
  int legs, incoming;
  int particles[FPE_ME_MAX_LEGS];     /* as written; indices into the model */
  bool excluded[MODEL_MAX_PARTICLES]; /* from propagators */
  bool orders_given;                  /* if not, the diagrams of least weighted order count */
  int least[ORDER_COUNT], most[ORDER_COUNT];
} reaction;

fpe_me_code reaction_parse(const fpe_me_model *model, const char *text, reaction *out,
                           fpe_me_error *error);

/* Whether the given orders admit a diagram with `qcd` powers of g_s. */
bool reaction_admits(const reaction *r, int qcd);

#endif
