/* A family: subprocesses that differ only in flavours, and so share one phase space and one
 * library. UMAMI numbers their diagrams and colour flows together. */
#ifndef FPE_ME_HOSTS_UMAMI_FAMILY_H
#define FPE_ME_HOSTS_UMAMI_FAMILY_H

#include "matrix_elements/base/pool.h"

typedef struct flavour {
  const char *text;
  fpe_me_process *process; /* the caller's to destroy */
  /* Set by family_join: the family's number of each of its own. A process that has no channels has
   * one diagram here, without propagators. */
  size_t diagram_count;
  int32_t *diagrams, *flows;
} flavour;

/* Each propagator is seen from the side without leg 0, and is the particle that those legs make as
 * they come in. They are in the order of their legs' bits, so one follows those that it is made of.
 */
typedef struct family_diagram {
  int count;
  fpe_me_propagator propagators[FPE_ME_MAX_LEGS - 3];
} family_diagram;

typedef struct family {
  flavour *flavours; /* the caller's */
  size_t flavour_count;
  LIST(family_diagram) diagrams; /* each as the first flavour that has it */
  LIST(const int32_t *) flows;   /* rows of the flavours' tables */
  uint64_t digest;               /* of all the numbering */
  pool memory;
} family;

/* One PDG code for all massless quarks, one for all such charged leptons and one for all neutrinos,
 * with their sign. Cuts treat those alike. Any other particle has its own. */
int particle_kind(const fpe_me_model *model, int pdg);
int particle_conjugate(const fpe_me_model *model, int pdg);

/* Plans its text, with channels unless all its diagrams have larger vertices. */
fpe_me_code flavour_plan(flavour *f, const fpe_me_model *model, fpe_me_options options,
                         fpe_me_error *error);

bool flavours_are_akin(const fpe_me_model *model, const flavour *a, const flavour *b);

/* Fills in the rest of a family that has only its flavours, which must outlive it. Close its pool
 * afterwards, even on failure. */
fpe_me_code family_join(family *self, const fpe_me_model *model, fpe_me_error *error);

static inline const fpe_me_info *flavour_info(const flavour *f) {
  return fpe_me_process_info(f->process);
}

#endif
