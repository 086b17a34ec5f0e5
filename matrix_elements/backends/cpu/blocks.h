/* A task of one event whose terms are each a few operands' products with a few others.
 *
 * As bundles, it would shuffle both operands into the lanes for every product. As a *block* it
 * holds one in registers, runs through the other, and keeps its sums in memory. */
#ifndef FPE_ME_BACKENDS_CPU_BLOCKS_H
#define FPE_ME_BACKENDS_CPU_BLOCKS_H

#include "matrix_elements/backends/cpu/bundles.h"

/* Those that take most of a large process's time. */
#define KERNEL_HAS_BLOCKS(k)                                                                       \
  ((k) == KERNEL_SCALE_FOUR || (k) == KERNEL_DOT || (k) == KERNEL_MIXED_DOT ||                     \
   (k) == KERNEL_BRACKET || (k) == KERNEL_SLASH_LEFT || (k) == KERNEL_SLASH_RIGHT ||               \
   (k) == KERNEL_CURRENT || (k) == KERNEL_TRIPLE)

/* Whether two states are held at once, which halves the loads of the others. Their number must
 * then be even, unless all lanes share the others. */
static inline bool block_holds_two(kernel k, bool holds_a) {
  return k == KERNEL_BRACKET || (k == KERNEL_MIXED_DOT && !holds_a);
}

/* Writes the distinct states of each operand, from the spreads of `count` bundles whose sums are
 * `width` apart, and sets the term's counts and `holds_a`. Returns false unless each bundle is a
 * product of two of them whose sums add up to its own, and the states that are not held have one
 * pattern, with some sharing. */
bool block_factorise(const bundle_term *bundles, unsigned count, unsigned width, block_term *out,
                     block_state *held, block_state *passed);

#endif
