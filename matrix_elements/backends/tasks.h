/* A plan's operations, regrouped for the threads of a GPU, or the lanes of one event.
 *
 * The plan adds one term at a time to a whole current, which suits one core with a cache. Here the
 * terms of a result become one task, so that each item is added up in registers. */
#ifndef FPE_ME_BACKENDS_TASKS_H
#define FPE_ME_BACKENDS_TASKS_H

#include "matrix_elements/backends/kernels/term.h"
#include "matrix_elements/plan/plan.h"

/* Buffer 0 is the input slots, so all zeros is a valid place too. */
typedef struct place {
  int32_t buffer;
  uint32_t offset;
} place;

typedef struct task_term {
  flat_term term; /* but for its addresses */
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

static inline unsigned larger(unsigned a, unsigned b) {
  return a > b ? a : b;
}

/* All of the graph is in `scratch`. */
task_graph tasks_build(pool *scratch, const plan *p);

/* Gives each task a level, from 1, that is above those of the tasks that it waits for. Returns the
 * highest. Running every task as soon as it can run keeps nearly all buffers alive at once. The
 * plan's order keeps few, so the tasks are let in along that order, over `spread` levels. */
unsigned tasks_level(const task_graph *g, unsigned spread, unsigned *levels);

#endif
