#include "matrix_elements/fpe-me/umami/topology.h"

#include "matrix_elements/base/cache.h"
#include "matrix_elements/fpe-me/command.h"

#include <stdlib.h>
#include <string.h>

vertex_lines diagram_vertex(const family_diagram *d, int legs, int vertex) {
  vertex_lines found = {0};
  uint32_t left = vertex < d->count ? d->propagators[vertex].legs : (1U << legs) - 2;
  for (int line = legs + vertex - 1; line > 0; line--) { /* the larger ones first */
    const uint32_t own = line < legs ? 1U << line : d->propagators[line - legs].legs;
    if ((own & left) == own) {
      found.lines[found.count++] = line;
      left ^= own;
    }
  }
  return found;
}

typedef struct tree {
  const fpe_me_model *model;
  const fpe_me_info *info;
  const family_diagram *diagram;
} tree;

typedef struct branch {
  shape shape;
  int leg_count;
} branch;

static int compare_shapes(const void *a, const void *b) {
  const shape *x = a, *y = b;
  return x->hash != y->hash ? (x->hash > y->hash) - (x->hash < y->hash)
                            : (x->diagram > y->diagram) - (x->diagram < y->diagram);
}

/* All that lies beyond a line. Outgoing legs of one kind look alike. */
static branch branch_of(const tree *t, int line) {
  const int legs = t->info->legs, vertex = line - legs;
  branch whole = {0}, parts[FPE_ME_MAX_LEGS] = {0};
  uint64_t words[2 + FPE_ME_MAX_LEGS] = {line < t->info->incoming};
  if (line < legs) {
    whole = (branch){{.places = {line}}, 1};
    words[1] = (uint64_t)particle_kind(t->model, t->info->pdg[line]);
  } else {
    if (vertex < t->diagram->count)
      words[1] = (uint64_t)particle_kind(t->model, t->diagram->propagators[vertex].pdg);
    const vertex_lines v = diagram_vertex(t->diagram, legs, vertex);
    for (int i = 0; i < v.count; i++)
      parts[i] = branch_of(t, v.lines[i]);
    qsort(parts, (size_t)v.count, sizeof *parts, compare_shapes);
    for (int i = 0; i < v.count; i++) {
      words[2 + i] = parts[i].shape.hash;
      memcpy(whole.shape.places + whole.leg_count, parts[i].shape.places,
             (size_t)parts[i].leg_count * sizeof(int));
      whole.leg_count += parts[i].leg_count;
    }
  }
  whole.shape.hash = cache_hash((const char *)words, sizeof words);
  return whole;
}

shape *shapes_find(const fpe_me_model *model, const family *f) {
  shape *shapes = allocate(f->diagrams.count, sizeof *shapes);
  for (size_t i = 0; i < f->diagrams.count; i++) {
    const tree t = {model, flavour_info(f->flavours), &f->diagrams.items[i]};
    shapes[i] = branch_of(&t, t.info->legs + t.diagram->count).shape; /* leg 0's place is last */
    shapes[i].diagram = i;
  }
  qsort(shapes, f->diagrams.count, sizeof *shapes, compare_shapes);
  return shapes;
}
