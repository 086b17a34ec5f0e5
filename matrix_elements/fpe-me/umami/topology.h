/* Diagrams as madspace takes them: trees of vertices, in channels whose diagrams differ only in the
 * order of their outgoing legs. */
#ifndef FPE_ME_UMAMI_TOPOLOGY_H
#define FPE_ME_UMAMI_TOPOLOGY_H

#include "matrix_elements/hosts/umami/family.h"

/* A diagram's lines are its legs, and then its propagators. Each propagator starts at the vertex of
 * its own number, and leg 0 at the last one. */
typedef struct vertex_lines {
  int count;
  int lines[FPE_ME_MAX_LEGS]; /* those that lead away from leg 0 */
} vertex_lines;

vertex_lines diagram_vertex(const family_diagram *d, int legs, int vertex);

typedef struct shape {
  size_t diagram;
  uint64_t hash;               /* the same for the diagrams of one channel */
  int places[FPE_ME_MAX_LEGS]; /* its legs, in an order that is the same place in each of those */
} shape;

/* One for each diagram, with those of a channel together. They are the caller's to free. */
shape *shapes_find(const fpe_me_model *model, const family *f);

#endif
