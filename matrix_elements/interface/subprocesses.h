/* What is behind an fpe_me_subprocesses. */
#ifndef FPE_ME_INTERFACE_SUBPROCESSES_H
#define FPE_ME_INTERFACE_SUBPROCESSES_H

#include "matrix_elements/process/variants.h"

typedef struct resonance {
  unsigned legs; /* as bits: its products */
  int pdg;
  double mass, width;
} resonance;

typedef struct subprocess_entry {
  fpe_me_subprocess shown;
  int decay_count;
  const resonance *decays;
  int32_t next; /* with the same particles, or MAP_ABSENT */
} subprocess_entry;

struct fpe_me_subprocesses {
  LIST(subprocess_entry) entries;
  map firsts; /* by the sum of particle_key over their legs */
  pool memory;
};

static inline uint64_t particle_key(int32_t pdg, bool is_incoming) {
  return hash_mix((uint64_t)pdg << 1 | is_incoming);
}

#endif
