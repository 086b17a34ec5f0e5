/* Finds the products that the CPU can add up in registers.
 *
 * An operation's `followers` come straight after it, have its kernel, and add to the same slots.
 * In all of them `a` has one state, and `b` has the same states. SCALE_FOUR, the four-boson vertex,
 * may have any: its `a_table` then gives, for each state of the result, the offsets of a's and b's.
 */
#ifndef FPE_ME_BACKENDS_CPU_FOLLOWERS_H
#define FPE_ME_BACKENDS_CPU_FOLLOWERS_H

#include "matrix_elements/plan/plan.h"

/* Changes the plan's operations in place, and gives it new tables in the pool. */
void followers_find(pool *scratch, plan *p);

static inline unsigned followers_of(const operation *op) {
  return op->kernel < KERNEL_NORM && op->kernel != KERNEL_TRIPLE ? op->followers : 0;
}

#endif
