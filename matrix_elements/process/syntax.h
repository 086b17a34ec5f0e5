/* MadGraph's process syntax, without decays: "g u > t t~ u QED<=2 / z".
 *
 * A reaction holds no memory. After a failure it is not to be used. */
#ifndef FPE_ME_PROCESS_SYNTAX_H
#define FPE_ME_PROCESS_SYNTAX_H

#include "matrix_elements/model/model.h"

enum {
  REACTION_MAX_TEXT = 1024,
  REACTION_MAX_LIMITS = 32,
  REACTION_MAX_VETOES = 256,
  LIMIT_MAX_REQUIRED = 8
};

/* How many powers of one coupling order a diagram may have in one part. With NO_ORDER, it counts
 * the s-channel propagators that are any of the `required`. */
typedef struct order_limit {
  int order; /* the model's, ORDER_WEIGHTED or NO_ORDER */
  int least, most;
  int part;
  int required_count, required[LIMIT_MAX_REQUIRED]; /* PDG codes */
} order_limit;

/* A propagator that one part may not have. */
typedef struct veto {
  enum { VETO_ANY, VETO_S_CHANNEL } kind; /* the first is on its antiparticle too */
  int pdg, part;
} veto;

/* The first part is the core process, and each other is a decay. */
typedef struct reaction_part {
  unsigned legs; /* as bits: all that come of it, through later decays too */
  int parent;    /* the particle that decays */
} reaction_part;

typedef struct reaction {
  int legs, incoming;
  int particles[FPE_ME_MAX_LEGS]; /* as written; indices into the model */
  bool orders_given;
  int limit_count, veto_count, part_count;
  order_limit limits[REACTION_MAX_LIMITS];
  veto vetoes[REACTION_MAX_VETOES];
  reaction_part parts[FPE_ME_MAX_LEGS];
  int symmetry; /* the orders of identical outgoing particles and decays, from chain_read */
} reaction;

fpe_me_code reaction_parse(const fpe_me_model *model, const char *text, reaction *out,
                           fpe_me_error *error);

/* Adds a limit, as the last one. False if there are too many. */
bool reaction_limit(reaction *r, int order, int least, int most);

#endif
