/* A model is data: free parameters, and the particles and vertices that follow from them.
 * The planner knows spins, colour representations and Lorentz structures, but no particle. */
#ifndef FPE_ME_MODEL_MODEL_H
#define FPE_ME_MODEL_MODEL_H

#include <fpe/me.h>

enum { MODEL_MAX_PARAMETERS = 16, MODEL_MAX_PARTICLES = 32, MODEL_MAX_VERTICES = 80 };

typedef enum spin { SPIN_SCALAR, SPIN_FERMION, SPIN_VECTOR } spin;

typedef enum representation { SINGLET = 1, TRIPLET = 3, OCTET = 8 } representation;

typedef struct particle {
  const char *name; /* NULL for one that users cannot name */
  int pdg;          /* negative for an antiparticle */
  int antiparticle; /* index in the same table */
  spin spin;
  representation colour;
  /* An SU(N) gluon propagates as a U(N) gluon minus 1/N of a colourless one that sees only
   * quarks. That one is a particle of its own, with the gluon's PDG code and this flag. */
  bool is_gluon_trace;
  double mass, width;
} particle;

typedef enum lorentz {
  LORENTZ_FERMION, /* antifermion, boson, fermion: f~ [V-slash] (left P_L + right P_R) f */
  LORENTZ_TRIPLE,  /* (a.b) (pa - pb).c, and cyclic */
  LORENTZ_QUARTIC, /* 2 (a.c)(b.d) - (a.b)(c.d) - (a.d)(b.c) */
  LORENTZ_CONTACT  /* scalars, times the product of two vectors if there are any */
} lorentz;

/* A term of the Lagrangian. Its particles are incoming, in the cyclic order of their colour
 * matrices, which are normalised to Tr(t t) = 1. */
typedef struct vertex {
  lorentz lorentz;
  int legs;
  int particles[4];
  int qcd;            /* powers of g_s, left out of the couplings; the other legs - 2 are QED */
  int dimension;      /* of the couplings, in GeV: 0 or 1 */
  double left, right; /* `right` only for fermions; both are 0 if a parameter is set to 0 */
} vertex;

typedef struct parameter {
  const char *block;
  int index;
  enum { POSITIVE, NOT_NEGATIVE, ANY_SIGN } sign;
  double value;
  double least, most; /* of its size */
} parameter;

/* Holds no memory of its own, so assignment copies it. */
struct fpe_me_model {
  int parameter_count;
  parameter parameters[MODEL_MAX_PARAMETERS];
  bool is_restricted[MODEL_MAX_PARAMETERS]; /* zero, and its vertices do not exist */
  int particle_count;
  particle particles[MODEL_MAX_PARTICLES];
  int vertex_count;
  vertex vertices[MODEL_MAX_VERTICES];
  double gs;
  bool has_t_channel_widths;
  double polarisation[2]; /* of each beam, from -1 to 1 */
};

/* The index of the particle that users mean by a PDG code or a name, or -1. */
int model_find_pdg(const fpe_me_model *model, int pdg);
int model_find_name(const fpe_me_model *model, const char *name);

/* The helicity states of a particle. */
static inline int particle_states(const particle *p) {
  if (p->spin == SPIN_SCALAR)
    return 1;
  return p->spin == SPIN_VECTOR && p->mass > 0 ? 3 : 2;
}

/* Sets the Standard Model's default parameters. */
void standard_model_start(fpe_me_model *model);

/* Fills the particles and vertices from the parameters. Fails if they do not fit together. */
fpe_me_code standard_model_derive(fpe_me_model *model, fpe_me_error *error);

#endif
