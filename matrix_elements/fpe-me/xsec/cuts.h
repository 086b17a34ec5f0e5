/* Cuts on some of the outgoing legs, in the centre-of-mass frame. */
#ifndef FPE_ME_XSEC_CUTS_H
#define FPE_ME_XSEC_CUTS_H

#include "matrix_elements/kinematics/momenta.h"

/* A value that is not positive is no cut. */
typedef struct cuts {
  double pt, eta;        /* each leg's least pT and greatest |eta| */
  double distance, mass; /* each pair's least delta R and invariant mass */
  int leg_count, legs[FPE_ME_MAX_LEGS];
} cuts;

/* `list` names outgoing legs by number or particle, or is NULL for the default: the massless legs
 * other than neutrinos, or the massive ones if there is none. Dies on a word that names no leg. */
void cuts_legs_choose(cuts *self, const fpe_me_info *process, const fpe_me_model *model,
                      const char *list);
bool cuts_apply_to(const cuts *self, int leg);
bool cuts_any(const cuts *self);
bool cuts_pass(const cuts *self, const momentum *p);

/* Prints a line that states them. */
void cuts_print(const cuts *self);

#endif
