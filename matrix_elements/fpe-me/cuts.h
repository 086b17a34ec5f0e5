/* Cuts on the massless outgoing legs other than neutrinos, in the centre-of-mass frame. */
#ifndef FPE_ME_CUTS_H
#define FPE_ME_CUTS_H

#include "matrix_elements/kinematics/momenta.h"

/* A value that is not positive is no cut. */
typedef struct cuts {
  double pt, eta;        /* each leg's least pT and greatest |eta| */
  double distance, mass; /* each pair's least delta R and invariant mass */
  int leg_count, legs[FPE_ME_MAX_LEGS];
} cuts;

void cuts_legs_choose(cuts *self, const fpe_me_info *process);
bool cuts_any(const cuts *self);
bool cuts_pass(const cuts *self, const momentum *p);

/* Prints a line that states them. */
void cuts_print(const cuts *self);

#endif
