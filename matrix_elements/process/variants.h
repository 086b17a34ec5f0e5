/* From a stage as it is written to each choice of particles for it and for its decays.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_VARIANTS_H
#define FPE_ME_PROCESS_VARIANTS_H

#include "matrix_elements/process/syntax.h"

enum { MAX_SUBPROCESSES = 20000 };

typedef struct variant {
  const stage *stage;
  int particles[FPE_ME_MAX_LEGS];
  polarisation polarisations[FPE_ME_MAX_LEGS];
  const struct variant *decays[FPE_ME_MAX_LEGS]; /* NULL for a leg that does not decay */
  bool has_mirror;     /* it stands for the one with its beams exchanged too */
  bool has_decay_each; /* one was written for each leg that decays */
  const char *text;    /* which reads as this variant alone */
} variant;

typedef LIST(variant) variant_list;

/* Those that have diagrams, in MadGraph's order. It settles the stages' orders. With
 * `trusts_single` a stage that has only one variant keeps it, and the planner is left to find that
 * it has none. */
variant_list variants_list(pool *p, const fpe_me_model *model, stage *core, bool trusts_single);

_Noreturn void variants_fail_too_many(pool *p);

/* Its own stage's, without decays. */
reaction variant_reaction(const variant *v);

/* Whether its text has each decay once, for all copies of the particle. */
bool variant_shares_decays(const variant *v);

/* Mixes bits, so that a sum of these tells one multiset from another. */
static inline uint64_t hash_mix(uint64_t x) {
  for (int round = 0; round < 3; round++)
    x = ((x ^ x >> 31) + 1) * 0x9e3779b97f4a7c15U;
  return x;
}

#endif
