/* What a reaction's decays, vetoes and limits make of one vertex or one propagator. A set of legs
 * stands for the line that parts it from the others, so either side will do. */
#ifndef FPE_ME_PROCESS_CONSTRAINTS_H
#define FPE_ME_PROCESS_CONSTRAINTS_H

#include "matrix_elements/process/reaction.h"

enum { NO_PART = -1 };

/* A count for each of the reaction's limits. */
typedef struct tally {
  int16_t counts[REACTION_MAX_LIMITS];
} tally;

/* The part that a vertex is in, given the sets on all its lines. NO_PART if it passes over a
 * particle that must decay. */
int constraints_vertex_part(const reaction *r, const unsigned *sets, int count);

/* Whether these legs may fuse into the particle, and go on as that. If so, this counts it. */
bool constraints_admit_propagator(const fpe_me_model *model, const reaction *r, unsigned legs,
                                  int species, tally *t);

/* That of the particle that decays on this line. None if there is no such particle. */
polarisation constraints_polarisation(const reaction *r, unsigned legs);

/* Whether a '$' cuts the channels that have this propagator, near its pole. */
bool constraints_veto_pole(const fpe_me_model *model, const reaction *r, unsigned legs,
                           int species);

#endif
