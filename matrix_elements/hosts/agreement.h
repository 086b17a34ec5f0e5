/* How well two evaluations of the same events agree.
 *
 * A tally starts as zeros but for its precision, and holds no memory. */
#ifndef FPE_ME_HOSTS_AGREEMENT_H
#define FPE_ME_HOSTS_AGREEMENT_H

#include "fpe/me.h"

/* |a - b| over the larger of the two, for finite numbers: 0 if they are equal, and at most 2. */
double relative_difference(double a, double b);

typedef struct agreement {
  fpe_me_precision precision; /* the lower of the two evaluations' */
  size_t events;
  size_t loose;         /* values further apart than is usual at that precision */
  size_t wrong;         /* values further apart than rounding explains */
  size_t lost;          /* values that are finite in one only */
  size_t other_choices; /* events with another helicity or colour flow */
  double worst;         /* relative difference */
} agreement;

void agreement_add(agreement *tally, double first, double second, bool same_choices);

/* Cancellations make single events lose digits, and a random number can fall between two roundings
 * of a share. So most events must agree closely, and nearly all roughly. */
bool agreement_holds(const agreement *tally);

#endif
