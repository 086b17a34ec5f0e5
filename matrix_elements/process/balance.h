/* Where each diagram is cut.
 *
 * Give every leg a weight. A diagram then has one vertex whose branches all have at most half of
 * the whole, and is cut at the highest-ranked of those. Any weights give the same amplitudes. But a
 * current's cost grows with its helicities and flows, to which a gluon adds much and a lepton
 * nothing, so some weights need far less arithmetic than others. The planner tries each balance. */
#ifndef FPE_ME_PROCESS_BALANCE_H
#define FPE_ME_PROCESS_BALANCE_H

#include "matrix_elements/model/model.h"

typedef enum balance {
  BALANCE_LEGS,    /* all weigh the same */
  BALANCE_STATES,  /* more for having several states, and more again for being an octet */
  BALANCE_COLOURS, /* as that, and a light quark weighs as much as a heavy one */
  BALANCE_COUNT
} balance;

enum { NOT_A_CURRENT = 1 << 30 };

/* Writes the rank of each set of legs as a current, or NOT_A_CURRENT. No two currents share one. */
void balance_rank(balance how, const particle *const *legs, int count, unsigned *ranks);

/* Whether a balance can be used for these legs, and differs there from BALANCE_LEGS. */
bool balance_is_other(balance how, const particle *const *legs, int count);

#endif
