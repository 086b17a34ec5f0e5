/* The text of a kernel: the headers that are embedded in the library, then one of two ends.
 *
 * It fails only for lack of memory, which may also leave through a task graph's pool. */
#ifndef FPE_ME_BACKENDS_CUDA_SOURCE_H
#define FPE_ME_BACKENDS_CUDA_SOURCE_H

#include "matrix_elements/backends/cuda/layout.h"
#include "matrix_elements/backends/cuda/routines.h"

/* Both return a string to free, or NULL without memory. The kernel is called `evaluate`. */

/* A thread for each event, and a call for each of statements.h's statements, on variables of its
 * own. */
char *source_straight(fpe_me_precision precision, const task_graph *g, gpu_shape sizes);

/* device/tiled.h, and the routines of one process. */
char *source_tiled(fpe_me_precision precision, const routine_book *book, const layout *l,
                   gpu_shape sizes);

#endif
