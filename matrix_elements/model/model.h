/* A model is data: free parameters, and the particles and vertices that follow from them.
 * The planner knows spins, colour representations and Lorentz structures, but no particle. */
#ifndef FPE_ME_MODEL_MODEL_H
#define FPE_ME_MODEL_MODEL_H

#include "matrix_elements/model/structure.h"

#include <fpe/me.h>

enum { MODEL_MAX_PARTICLES = 4000, MODEL_MAX_VERTICES = 100000 };

typedef enum spin { SPIN_SCALAR, SPIN_FERMION, SPIN_VECTOR } spin;

typedef enum representation { SINGLET = 1, TRIPLET = 3, OCTET = 8 } representation;

typedef struct particle {
  const char *name;
  int pdg;          /* negative for an antiparticle */
  int antiparticle; /* index in the same table */
  spin spin;
  representation colour;
  double mass, width; /* their sizes; infinite if the card leaves them without a value */
  /* The mass in its propagator's numerator: it has the sign, and may have the width. */
  double complex inner_mass;
  const char *own_name; /* the UFO's, where MadGraph has another for it */
  const char *obstacle; /* what it has that the engine lacks, or NULL */
  bool is_antitriplet, has_negative_mass;
} particle;

/* What a process counts in its diagrams: QCD, QED and their like. */
typedef struct coupling_order {
  const char *name;
  int weight; /* in WEIGHTED */
  int most;   /* the UFO's expansion_order: a limit for any process, if it is from 1 to 98 */
} coupling_order;

enum { ORDER_WEIGHTED = -1, NO_ORDER = -2 };

typedef struct order_power {
  int order, power;
} order_power;

/* A whole Feynman rule, summed over its identical legs. Its particles are incoming. */
typedef struct vertex {
  const char *name;
  int legs;
  int particles[FPE_ME_MAX_LEGS]; /* with more than VERTEX_MAX_LEGS it has an obstacle */
  int qcd;                        /* the least power of g_s */
  int order_count, term_count;
  const order_power *orders;
  vertex_term *terms;
} vertex;

struct fpe_me_model {
  int order_count, particle_count, vertex_count;
  const coupling_order *orders;
  particle *particles;
  vertex *vertices;
  double gs;
  bool has_t_channel_widths, has_shared_channels;
  double least_width;     /* over the mass */
  double bwcutoff;        /* in widths */
  double polarisation[2]; /* of each beam, from -1 to 1 */

  struct ufo *ufo; /* what the particles and vertices come from, and who owns them */
  char name[512];  /* as MadGraph's `import model` takes it, without the folders above it */
  bool is_built_in, has_complex_masses;
};

/* Whether `import model` with this name or path would give the model. */
bool model_is_named(const fpe_me_model *model, const char *name);

/* The index of the particle that users mean by a PDG code or a name, or -1. */
int model_find_pdg(const fpe_me_model *model, int pdg);
int model_find_name(const fpe_me_model *model, const char *name);

/* The index of the first particle that has this one's colour, and its parameters for the mass and
 * the width. -1 if there is no such PDG code. */
int model_first_alike(const fpe_me_model *model, int pdg);

/* The index of a coupling order, ORDER_WEIGHTED, or NO_ORDER. */
int model_find_order(const fpe_me_model *model, const char *name);

/* A vertex's power of one of those. */
int vertex_order(const fpe_me_model *model, const vertex *v, int order);

/* Whether a vertex's couplings are all zero. */
bool vertex_vanishes(const vertex *v);

/* Each fails, with the name of the cause, if the engine cannot use it with the present card. An
 * obstacle counts only where it is needed: not in a term whose coupling is zero. */
fpe_me_code particle_check(const fpe_me_model *model, const particle *p, bool is_needed,
                           fpe_me_error *error);
fpe_me_code vertex_check(const fpe_me_model *model, const vertex *v, fpe_me_error *error);

/* The helicity states of a particle. */
static inline int particle_states(const particle *p) {
  if (p->spin == SPIN_SCALAR)
    return 1;
  return p->spin == SPIN_VECTOR && p->mass > 0 ? 3 : 2;
}

#endif
