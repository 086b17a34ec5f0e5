/* The code that the tiled kernel needs for one process. A routine does one item of any task of its
 * kind. One for cells goes through the task's terms, with a variant for each kind of those.
 *
 * The book lies in the task graph's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_BACKENDS_CUDA_ROUTINES_H
#define FPE_ME_BACKENDS_CUDA_ROUTINES_H

#include "matrix_elements/backends/cuda/patches.h"

#include <stdio.h>

enum { MOST_HELD_ROWS = 16 }; /* of a square, in registers */

typedef struct variant_key {
  unsigned kernel, is_upper, b_axes, a_step, b_step;
} variant_key;

typedef struct routine_key {
  unsigned kernel, width, axes;
  unsigned rows;  /* or corners. 0 for a square whose terms say how many */
  unsigned table; /* where the corners' offsets start */
} routine_key;

typedef struct routine {
  routine_key key;
  LIST(variant_key) variants;
} routine;

typedef struct routine_term {
  const task_term *term;
  unsigned variant;
  patch_reach reach;
} routine_term;

/* A task, as its routine does it. */
typedef struct routine_call {
  const task *task;
  unsigned routine; /* as a run names it */
  patch patch;
  unsigned items;
  routine_term *terms; /* by their variants, and then an empty one */
  unsigned cost;       /* of an item, roughly in cycles of a warp that has the GPU to itself */
} routine_call;

typedef struct routine_book {
  const task_graph *graph;
  LIST(routine) routines;
  routine_call *calls; /* [task] */
} routine_book;

/* A slot is a float or a double. */
routine_book routines_find(const task_graph *g, unsigned slot_bytes);

/* The function routine_run, which device/tiled.h declares. */
void routines_write(FILE *out, const routine_book *book);

#endif
