/* Finds the operations that the CPU can run in one loop, with the slots that they share in
 * registers. An operation's `followers` come straight after it, and may also be run one by one.
 *
 *   chain     Products of one kernel that add to the same slots. In all of them `a` has one state,
 *             and `b` has the same states.
 *   cells     Likewise, of SCALE_FOUR on any states: the four-boson vertex. Each has a table at
 *             `c`: for each state of the result, the offsets of a's and b's.
 *   pair      A fermion's propagator: a slash, and a scaling that adds to it, with states as in a
 *             chain.
 *   pole      The ADD of two momenta, and a denominator of their sum.
 *   rotation  The ROW_NORM of a row, and a ROTATE that reads all of it. */
#ifndef FPE_ME_BACKENDS_CPU_FOLLOWERS_H
#define FPE_ME_BACKENDS_CPU_FOLLOWERS_H

#include "matrix_elements/plan/plan.h"

typedef enum group {
  GROUP_NONE,
  GROUP_CHAIN,
  GROUP_CELLS,
  GROUP_PAIR,
  GROUP_POLE,
  GROUP_ROTATION
} group;

#define KERNEL_IS_REAL_SLASH(k) ((k) == KERNEL_SLASH_LEFT || (k) == KERNEL_SLASH_RIGHT)

/* Changes the plan's operations in place, and gives it new tables in the pool. */
void followers_find(pool *scratch, plan *p);

/* The other operations have their `d` in the place of `followers`. */
static inline bool can_lead(const operation *op) {
  return op->kernel < KERNEL_COMBINE && op->kernel != KERNEL_TRIPLE;
}

static inline unsigned followers_of(const operation *op) {
  return can_lead(op) ? op->followers : 0;
}

static inline group group_of(const operation *op) {
  return !followers_of(op)               ? GROUP_NONE
         : op->kernel == KERNEL_ROW_NORM ? GROUP_ROTATION
         : op->kernel == KERNEL_ADD      ? GROUP_POLE
         : op->kernel != op[1].kernel    ? GROUP_PAIR
         : op->c                         ? GROUP_CELLS
                                         : GROUP_CHAIN;
}

#endif
