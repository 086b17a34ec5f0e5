/* Turns nodes into operations on a workspace.
 *
 * A node is computed just before its first use, and its slots are free again after its last, for
 * the next node of that size, which then finds them in the cache. So every value that will be
 * written must be announced, with schedule_expect, before the first one is. */
#ifndef FPE_ME_PLAN_SCHEDULE_H
#define FPE_ME_PLAN_SCHEDULE_H

#include "matrix_elements/plan/graph.h"

typedef LIST(uint32_t) slot_list;

typedef struct schedule {
  const graph *graph;
  LIST(operation) operations;
  LIST(uint32_t) tables;
  LIST(double) constants;
  uint32_t slots;
  double flops;
  size_t currents;

  struct placement *placements; /* [node] */
  map offset_tables, size_classes;
  LIST(slot_list) free_slots; /* [size class] */
} schedule;

/* The graph must be complete. */
void schedule_start(schedule *s, const graph *g);

void schedule_expect(schedule *s, value v);

/* Computes a scalar's states at `out`, `width` slots each. */
void schedule_write(schedule *s, value v, uint32_t out, unsigned width, unsigned legs);

uint32_t schedule_take(schedule *s, size_t slots);
void schedule_return(schedule *s, uint32_t first, uint32_t slots);

void schedule_add(schedule *s, operation op, double flops);
void schedule_zero(schedule *s, uint32_t first, uint32_t slots);

/* The states between two values of a leg's helicity, in a node on `legs`. */
unsigned schedule_stride(const schedule *s, unsigned legs, int leg);

#endif
