/* The straight kernel's statements, in an order that keeps few numbers alive. The compiler stays
 * close to the order that it is given, and spills what does not fit in a thread's registers.
 *
 * The statements lie in the task graph's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_STATEMENTS_H
#define FPE_ME_BACKENDS_CUDA_STATEMENTS_H

#include "matrix_elements/backends/tasks.h"

/* One item of a task. Of a cell it is less: one product, or one state of a sum, which is added to
 * `out` in any order with the cell's other statements. */
typedef struct statement {
  const task *task;
  unsigned item;
  const task_term *term; /* of a cell, and otherwise the first */
  place out, a, b;       /* of a cell, the very slots */
} statement;

typedef LIST(statement) statement_list;

statement_list statements_order(const task_graph *g);

#endif
