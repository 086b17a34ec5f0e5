/* A model is data: free parameters, and the particles and vertices that follow from them.
 * The planner knows spins, colour representations and Lorentz structures, but no particle. */
#ifndef FPE_ME_MODEL_MODEL_H
#define FPE_ME_MODEL_MODEL_H

#include "matrix_elements/model/structure.h"

#include <fpe/me.h>

enum { MODEL_MAX_PARTICLES = 4000, MODEL_MAX_VERTICES = 150000 };
enum { STANDARD_PARAMETERS = 16, STANDARD_PARTICLES = 32, STANDARD_VERTICES = 80 };

typedef enum spin { SPIN_SCALAR, SPIN_FERMION, SPIN_VECTOR } spin;

typedef enum representation { SINGLET = 1, TRIPLET = 3, OCTET = 8 } representation;

typedef struct particle {
  const char *name; /* NULL for one that users cannot name */
  int pdg;          /* negative for an antiparticle */
  int antiparticle; /* index in the same table */
  spin spin;
  representation colour;
  double mass, width;   /* their sizes; infinite if the card leaves them without a value */
  const char *own_name; /* the UFO's, where MadGraph has another for it; may be NULL */
  const char *obstacle; /* what it has that the engine lacks, or NULL */
  bool is_antitriplet, has_negative_mass;
  /* An SU(N) gluon propagates as a U(N) gluon minus 1/N of a colourless one that sees only
   * quarks. That one is a particle of its own, with the gluon's PDG code and this flag. */
  bool is_gluon_trace;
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

typedef enum lorentz {
  LORENTZ_FERMION, /* antifermion, boson, fermion: f~ [V-slash] (left P_L + right P_R) f */
  LORENTZ_TRIPLE,  /* (a.b) (pa - pb).c, and cyclic */
  LORENTZ_QUARTIC, /* 2 (a.c)(b.d) - (a.b)(c.d) - (a.d)(b.c) */
  LORENTZ_CONTACT, /* scalars, times the product of two vectors if there are any */
  LORENTZ_GENERAL  /* a UFO's: see structure.h */
} lorentz;

/* Its particles are incoming. A general vertex is a whole Feynman rule. Any other is a term of the
 * Lagrangian, with its particles in the cyclic order of their colour matrices, which are normalised
 * to Tr(t t) = 1; it has `qcd` powers of QCD, and the rest of legs - 2 of QED. */
typedef struct vertex {
  lorentz lorentz;
  int legs;
  int particles[VERTEX_MAX_LEGS];
  int qcd;            /* the least power of g_s */
  int dimension;      /* of the couplings below, in GeV: 0 or 1 */
  double left, right; /* without g_s; `right` only for fermions; 0 if a parameter is set to 0 */

  /* Of a general vertex. */
  const char *name;
  int order_count, term_count;
  const order_power *orders;
  vertex_term *terms;
} vertex;

typedef struct parameter {
  const char *name, *block;
  int index;
  enum { POSITIVE, NOT_NEGATIVE, ANY_SIGN } sign;
  double value;
  double least, most; /* of its size */
} parameter;

struct fpe_me_model {
  int order_count, particle_count, vertex_count;
  const coupling_order *orders;
  particle *particles;
  vertex *vertices;
  int unsupported_legs; /* the fewest of a vertex that was left out for their number, or 0 */
  double gs;
  bool has_t_channel_widths;
  double least_width;     /* over the mass */
  double polarisation[2]; /* of each beam, from -1 to 1 */

  /* What those come from: a UFO model, or if that is NULL, the tables of the built-in one.
   * Assigning an earlier copy of a built-in model to it restores it. */
  struct ufo *ufo;
  int parameter_count;
  parameter parameters[STANDARD_PARAMETERS];
  bool is_restricted[STANDARD_PARAMETERS]; /* zero, and its vertices do not exist */
  particle standard_particles[STANDARD_PARTICLES];
  vertex standard_vertices[STANDARD_VERTICES];
};

/* The index of the particle that users mean by a PDG code or a name, or -1. */
int model_find_pdg(const fpe_me_model *model, int pdg);
int model_find_name(const fpe_me_model *model, const char *name);

/* The index of a coupling order, ORDER_WEIGHTED, or NO_ORDER. */
int model_find_order(const fpe_me_model *model, const char *name);

/* A vertex's power of one of those. */
int vertex_order(const fpe_me_model *model, const vertex *v, int order);

/* Whether a general vertex's couplings are all zero. */
bool vertex_vanishes(const vertex *v);

/* Each fails, with the name of the cause, if the engine cannot use it with the present card. */
fpe_me_code particle_check(const particle *p, fpe_me_error *error);
fpe_me_code vertex_check(const vertex *v, fpe_me_error *error);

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
