/* The coupling orders that a process gives, as in "QED<=2 NP^2==1".
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_ORDERS_H
#define FPE_ME_PROCESS_ORDERS_H

#include "matrix_elements/process/reaction.h"
#include "matrix_elements/process/tokens.h"

typedef struct written_order {
  int order; /* the model's, or ORDER_WEIGHTED */
  bool is_squared;
  relation relation;
  int power;
} written_order;

typedef LIST(written_order) written_orders;

/* Whether these tokens are meant as a constraint on an order. */
bool order_starts(const fpe_me_model *model, tokens at);

/* Reads one. As in MadGraph, it is dropped if the list has one of its kind. */
void order_read(pool *p, const fpe_me_model *model, tokens *at, written_orders *out);

void orders_apply(pool *p, const fpe_me_model *model, const written_orders *orders, reaction *r);

/* Each after a space. */
const char *orders_text(pool *p, const fpe_me_model *model, const written_orders *orders);

#endif
