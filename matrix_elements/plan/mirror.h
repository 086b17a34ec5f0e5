/* Parity: where it holds, the amplitudes of opposite helicities are each other's conjugates, and
 * only half of them are computed.
 *
 * The graph itself shows whether an amplitude's image (images.h) is the one that parity says:
 * nothing is assumed of the model. A width breaks that. But if it is only in the scalars c of a sum
 * of c R, then P, the sum of re(c) R, and Q, that of im(c) R, are both their own images, and the
 * amplitudes of opposite helicities have the sizes of P + i Q and P - i Q.
 *
 * What is made lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_MIRROR_H
#define FPE_ME_PLAN_MIRROR_H

#include "matrix_elements/plan/columns.h"

/* Halves the plain columns if it can, and then the norms in the channels' weights too. */
void mirror_halve(recursion *r, const amplitudes *a, numbering *n, columns *c);

/* For a process without parity, such as a Z with jets. In each sector in which one leg is
 * right-handed, it puts the images of the plain columns in their place. That is right in any model,
 * and saves work where their cores are those of the other sectors. */
void mirror_reflect(recursion *r, const amplitudes *a, numbering *n, columns *c);

#endif
