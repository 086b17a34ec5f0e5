/* The terms of tasks, as back ends read them. It is part of a GPU kernel's source, and so includes
 * nothing. */
#ifndef FPE_ME_BACKENDS_KERNELS_TERM_H
#define FPE_ME_BACKENDS_KERNELS_TERM_H

/* One contribution to a task. Operands are addresses in an event's workspace, in slots; those that
 * are not addresses have the meaning that plan/operations.h gives them. */
typedef struct __attribute__((aligned(16))) flat_term {
  unsigned a, b;
  /* Of a product, where its cells' pairs of states start in `indices`. Otherwise a count. */
  unsigned table;
  unsigned char kernel;
  unsigned char is_upper; /* it adds to the second half of the cell */
  unsigned char a_step, b_step;
  union {
    double wide;
    float narrow;
  } coefficient;
  unsigned c, d;
} flat_term;

/* A pair of states is a's in the low half and b's in the high half. */
enum { PAIR_SHIFT = 16, PAIR_MASK = (1 << PAIR_SHIFT) - 1, NO_PAIR = -1 };

enum { NO_TASK = -1 };

/* The slots that a cell can have. */
#define CELL_WIDTHS(X) X(1) X(2) X(4) X(6) X(8) X(10) X(12)

#endif
