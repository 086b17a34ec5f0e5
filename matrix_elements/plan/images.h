/* Copies of nodes: their images, or their slices.
 *
 * A node's *image* is its conjugate, with left and right spinors exchanged. A *slice* has only the
 * first state of one leg. Each is the old node's terms on new operands, so the graph itself finds
 * where it is a node that exists already.
 *
 * What is made lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_IMAGES_H
#define FPE_ME_PLAN_IMAGES_H

#include "matrix_elements/plan/currents.h"

typedef struct rebuilder {
  graph *graph;
  map indices; /* into `made` */
  LIST(value) made;
  unsigned sliced;        /* for slices, that leg as a mask. 0 for images */
  bool conjugates_widths; /* without it, a complex denominator has no image */
  bool has_failed;        /* a node has none */
} rebuilder;

/* A massive leg's image also has its states reversed, and a sign for each. No weight sees those. */
rebuilder images_start(const recursion *r);

value rebuilt(rebuilder *b, value v);

#endif
