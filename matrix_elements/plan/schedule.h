/* Turns nodes into operations on buffers. A node is computed just before its first use. All memory
 * is in the graph's pool. */
#ifndef FPE_ME_PLAN_SCHEDULE_H
#define FPE_ME_PLAN_SCHEDULE_H

#include "matrix_elements/plan/graph.h"
#include "matrix_elements/plan/plan.h"

typedef struct schedule {
  const graph *graph;
  LIST(operation) operations;
  LIST(uint32_t) tables;
  LIST(double) constants;
  LIST(buffer) buffers;
  uint32_t slots; /* in all of them */
  double flops;
  size_t currents;

  uint32_t *node_slots; /* 0 until the node is computed */
  map offset_tables;
} schedule;

/* The graph must be complete. */
void schedule_start(schedule *s, const graph *g);

/* Computes a scalar's states at `out`, `width` slots each. */
void schedule_write(schedule *s, value v, uint32_t out, unsigned width, unsigned legs);

/* The first slot of a new buffer. */
uint32_t schedule_take(schedule *s, size_t slots);

void schedule_add(schedule *s, operation op, double flops);
void schedule_zero(schedule *s, uint32_t first, uint32_t slots);

/* The states between two values of a leg's helicity, in a node on `legs`. */
unsigned schedule_stride(const schedule *s, unsigned legs, int leg);

#endif
