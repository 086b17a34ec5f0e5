/* A plan's operations, regrouped for threads.
 *
 * The plan adds one term at a time to a whole current, which suits one core with a cache. Here the
 * terms of a result become one task, so that a thread adds them up in registers. */
#ifndef FPE_ME_BACKENDS_CUDA_TASKS_H
#define FPE_ME_BACKENDS_CUDA_TASKS_H

#include "matrix_elements/plan/plan.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

/* Buffer 0 is the input slots, so all zeros is a valid place too. */
typedef struct place {
  int32_t buffer;
  uint32_t offset;
} place;

typedef struct task_term {
  gpu_term term; /* but for its addresses */
  place operands[4];
  unsigned operand_count; /* how many of a, b, c and d are addresses */
} task_term;

/* A task writes only slots that nothing has written, and reads or updates only finished buffers. */
typedef struct buffer_access {
  int32_t buffer;
  enum { READS, WRITES, UPDATES } kind;
  uint32_t slots; /* that it changes */
} buffer_access;

typedef struct task {
  kernel kernel;
  unsigned items, width;
  place out;
  LIST(task_term) terms;
  LIST(buffer_access) accesses;
  double flops;
} task;

typedef struct task_graph {
  pool *pool;
  LIST(task) tasks;            /* in an order in which they can run */
  LIST(uint32_t) buffer_sizes; /* the plan's, then those of the colour blocks' squares */
  LIST(int32_t) indices;       /* the plan's tables, then the products' pairs */
  place helicity_weights, flow_weights, channel_weights;
} task_graph;

/* All of the graph is in `scratch`. */
task_graph tasks_build(pool *scratch, const plan *p);

#endif
