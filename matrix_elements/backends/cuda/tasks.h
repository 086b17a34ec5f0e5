/* A plan's operations, regrouped for threads.
 *
 * The plan reuses slots and adds one term at a time to a whole current, which suits one core with a
 * cache. Here each result gets a buffer of its own, so that only true dependencies are left, and
 * the terms of a result become one task, so that a thread adds them up in registers. */
#ifndef FPE_ME_BACKENDS_CUDA_TASKS_H
#define FPE_ME_BACKENDS_CUDA_TASKS_H

#include "matrix_elements/plan/plan.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

/* The slots that one task writes, in the plan's numbering. Those that must keep their distance,
 * such as the rows of a block, are in one buffer. */
typedef struct span {
  uint32_t first, end;
  int32_t buffer;
} span;

typedef struct buffer {
  uint32_t first, end;
} buffer;

/* Span 0 is the input slots, so all zeros is a valid place too. */
typedef struct place {
  int32_t span;
  uint32_t slot;
} place;

typedef struct task_term {
  gpu_term term; /* but for its addresses */
  place operands[4];
  unsigned operand_count; /* how many of a, b, c and d are addresses */
} task_term;

typedef struct span_access {
  int32_t span;
  bool writes;
} span_access;

typedef struct task {
  kernel kernel;
  unsigned items, width;
  place out;
  LIST(task_term) terms;
  LIST(span_access) accesses;
  double flops;
} task;

typedef struct task_graph {
  pool *pool;
  LIST(task) tasks; /* in an order in which they can run */
  LIST(span) spans;
  LIST(buffer) buffers;
  LIST(int32_t) indices; /* the plan's tables, then the products' pairs */
  place helicity_weights, flow_weights, channel_weights;
} task_graph;

task_graph tasks_build(pool *scratch, const plan *p);

static inline int32_t place_buffer(const task_graph *g, place at) {
  return g->spans.items[at.span].buffer;
}

/* From the start of its buffer. */
static inline uint32_t place_offset(const task_graph *g, place at) {
  return at.slot - g->buffers.items[place_buffer(g, at)].first;
}

#endif
