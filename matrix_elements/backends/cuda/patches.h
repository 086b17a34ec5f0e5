/* How a thread of the tiled kernel takes several cells of a task at once, as one item: a patch.
 *
 * Cells that differ in one leg's state share the operand that lacks the leg. So a patch loads less
 * than its cells would apart, and it is those loads that bound the kernel. */
#ifndef FPE_ME_BACKENDS_CUDA_PATCHES_H
#define FPE_ME_BACKENDS_CUDA_PATCHES_H

#include "matrix_elements/backends/tasks.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

/* A patch has two cells along each axis. */
typedef struct patch {
  unsigned axes;
  unsigned strides[PATCH_AXES]; /* in cells */
} patch;

/* What the axes are to one term. */
typedef struct patch_reach {
  unsigned b_axes;              /* a bit for each that moves through b's states, and not a's */
  unsigned strides[PATCH_AXES]; /* in states of that operand */
} patch_reach;

static inline bool term_is_product(const task *t, const task_term *x) {
  return t->kernel == KERNEL_ZERO && x->term.a_step;
}

/* The patch of at most `most_slots` that loads least. Tasks that differ only in the order of their
 * legs get patches that reach alike. A task that is not of cells gets no axes. */
patch patch_choose(const task_graph *g, const task *t, unsigned most_slots);

patch_reach patch_reach_of(const task_graph *g, const task *t, const task_term *x, patch p);

/* Whether a cell is the first of its patch. */
bool patch_starts_at(patch p, unsigned cell);

#endif
