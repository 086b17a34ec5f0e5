/* The SU(N) colour matrix C of a set of flows, in the form that makes x^T C x cheap.
 *
 * C does not change when two gluons swap places, or when all strings are reversed. Up to four such
 * symmetries that commute split it into as many as 16 blocks, one for each character of their
 * group, and a Walsh-Hadamard transform over each orbit of flows gives the blocks' inputs. Each
 * block is then factored as U^T U, so that the result is a sum of squares.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_COLOUR_MATRIX_H
#define FPE_ME_COLOUR_MATRIX_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/colour/flow.h"

enum { COLOUR_MAX_BLOCKS = 16 };

typedef struct colour_block {
  size_t size;
  int32_t *rows;  /* [orbit]: its row in this block, or -1 if its transform is always zero */
  double *factor; /* U, [size][size] */
} colour_block;

typedef struct colour_matrix {
  size_t group_order, orbit_count;
  int32_t *orbits; /* [orbit_count][group_order]: flows, which repeat in a short orbit */
  colour_block blocks[COLOUR_MAX_BLOCKS]; /* [group_order] */
  double norm;                            /* C is divided by this, its first entry */
  int colours;
} colour_matrix;

/* The sum over all colour indices of one flow times another's conjugate. */
long double colour_overlap(const colour_legs *legs, flow a, flow b, int colours);

colour_matrix colour_matrix_build(pool *p, const colour_legs *legs, const flow *flows, size_t count,
                                  int colours);

#endif
