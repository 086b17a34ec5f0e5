/* All diagrams of a process at once, before colour and helicity: which particle each set of legs
 * can fuse into, and through which vertices. All particles are taken as incoming.
 *
 * The recursion meets in the middle, which balance.h defines. Cutting a diagram there leaves a
 * current and a source, whose product is the sum of all diagrams with that cut.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PROCESS_SKELETON_H
#define FPE_ME_PROCESS_SKELETON_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/colour/flow.h"
#include "matrix_elements/process/balance.h"
#include "matrix_elements/process/constraints.h"

enum { RULE_MAX_INPUTS = FPE_ME_MAX_LEGS - 1 };

/* A vertex seen from one leg: its other legs, in cyclic order, make `result`. */
typedef struct rule {
  const vertex *vertex;
  int id, leg;
  int inputs[RULE_MAX_INPUTS];
  tally tally;
  int result;
  struct rule *next; /* with the same first two inputs */
} rule;

/* The vertex's leg that an input goes to. */
static inline int rule_leg(const rule *r, int input) {
  return (r->leg + 1 + input) % r->vertex->legs;
}

typedef struct split {
  const rule *rule;
  struct branch *children[RULE_MAX_INPUTS]; /* NULL past the rule's inputs */
} split;

typedef struct branch {
  size_t id; /* from 0 to the skeleton's branch_count */
  unsigned legs;
  int particle;
  int qcd; /* powers of g_s */
  tally tally;
  bool is_source; /* it has no propagator */
  bool is_used;
  LIST(split) splits; /* none for an external leg */
} branch;

typedef struct cut {
  branch *current, *source;
  int group;
} cut;

static inline int cut_count(cut c, int limit) {
  return c.current->tally.counts[limit] + c.source->tally.counts[limit];
}

typedef struct skeleton {
  const fpe_me_model *model;
  const reaction *reaction;
  int legs, incoming;
  int particles[FPE_ME_MAX_LEGS]; /* an outgoing particle is its incoming antiparticle */
  unsigned fermions;              /* the legs that are, as bits */
  colour_legs colour;
  LIST(cut) cuts; /* empty if the process has no diagrams */
  size_t branch_count;

  /* The squared amplitude is the sum of the products of those groups of cuts that interfere. */
  int group_count;
  const bool *interferes; /* [group_count][group_count]; NULL if there is only one group */

  /* From the survey. */
  int least_qcd;
  double heaviest;      /* the largest mass or width on any line, or a scale for its couplings */
  bool divides_by_unit; /* it has a massive vector, or a coupling of negative dimension */
  bool has_gauge_cancellations; /* single diagrams grow with the energy over a vector's mass */
} skeleton;

/* The reaction must outlive it. */
skeleton skeleton_build(pool *p, const fpe_me_model *model, const reaction *r, balance how);

/* Its last step: applies the squared orders, and drops the cuts that they leave out. */
void skeleton_group(pool *p, skeleton *k);

/* Looks at what the diagrams use, and fails if the engine lacks any of it. */
void skeleton_survey(pool *p, skeleton *s);

static inline const particle *skeleton_leg(const skeleton *s, int leg) {
  return &s->model->particles[s->particles[leg]];
}

/* The helicities that a leg may have. */
static inline int skeleton_states(const skeleton *s, int leg) {
  int count = (uint8_t)s->reaction->polarisations[leg].count;
  return count ? count : particle_states(skeleton_leg(s, leg));
}

static inline bool skeleton_is_polarised(const skeleton *s, int leg) {
  return skeleton_states(s, leg) < particle_states(skeleton_leg(s, leg));
}

/* Whether a leg's states start as linear polarisations. */
static inline bool skeleton_is_linear(const skeleton *s, int leg) {
  return skeleton_leg(s, leg)->spin == SPIN_VECTOR && !skeleton_is_polarised(s, leg);
}

#endif
