/* One subprocess as the planner takes it: its particles, its decays, and which diagrams count.
 *
 * A reaction holds no memory. */
#ifndef FPE_ME_PROCESS_REACTION_H
#define FPE_ME_PROCESS_REACTION_H

#include "matrix_elements/model/model.h"

enum {
  REACTION_MAX_LIMITS = 32,
  REACTION_MAX_VETOES = 256,
  REACTION_MAX_SQUARES = 8,
  REACTION_MAX_ROUTES = 32
};

/* What a massive vector's propagator has besides its three helicities. */
enum { AUXILIARY = 99 };

/* The helicities that a particle may have, in the order written. With none, it has all. */
typedef struct polarisation {
  int8_t count, helicities[3];
} polarisation;

static inline bool polarisation_has(polarisation p, int helicity) {
  for (int i = 0; i < p.count; i++)
    if (p.helicities[i] == helicity)
      return true;
  return false;
}

/* The same for the same helicities in any order: four bits. */
static inline unsigned polarisation_bits(polarisation p) {
  unsigned bits = 0;
  for (int i = 0; i < p.count; i++)
    bits |= 1U << (p.helicities[i] == AUXILIARY ? 3 : p.helicities[i] + 1);
  return bits;
}

enum { ALL_PARTS = -2 };

/* How many powers of one coupling order a diagram may have in one part, or in ALL_PARTS. With
 * NO_ORDER, it counts the s-channel propagators that are `required`. */
typedef struct order_limit {
  int order; /* the model's, ORDER_WEIGHTED or NO_ORDER */
  int least, most;
  int part;
  int required; /* a PDG code */
} order_limit;

typedef enum relation { AT_MOST, EXACTLY, ABOVE } relation;

/* Which products of two diagrams count, by the sum of their powers of one limit's order. A power of
 * -1 is the least that occurs, -2 is two more, and so on. */
typedef struct square_limit {
  int limit;
  relation relation;
  int power;
} square_limit;

/* One way to have a part's required propagators. A diagram needs one of each part that has any. */
typedef struct route {
  uint32_t limits; /* as bits: those that must count at least one */
  int part;
} route;

typedef enum veto_kind {
  VETO_ANY, /* on the antiparticle too */
  VETO_S_CHANNEL,
  VETO_NEAR_POLE /* keeps the diagram, and cuts its channel */
} veto_kind;

/* A propagator that one part may not have. */
typedef struct veto {
  veto_kind kind;
  int pdg, part;
} veto;

/* The first part is the core process, and each other is a decay. */
typedef struct reaction_part {
  unsigned legs;             /* as bits: all that come of it, through later decays too */
  int parent;                /* the particle that decays */
  polarisation polarisation; /* of that */
} reaction_part;

typedef struct reaction {
  int legs, incoming;
  int particles[FPE_ME_MAX_LEGS]; /* as written; indices into the model */
  polarisation polarisations[FPE_ME_MAX_LEGS];
  bool orders_given;
  int limit_count, square_count, route_count, veto_count, part_count;
  order_limit limits[REACTION_MAX_LIMITS];
  square_limit squares[REACTION_MAX_SQUARES];
  route routes[REACTION_MAX_ROUTES];
  veto vetoes[REACTION_MAX_VETOES];
  reaction_part parts[FPE_ME_MAX_LEGS];
  int symmetry; /* the orders of identical outgoing particles and decays */
} reaction;

#endif
