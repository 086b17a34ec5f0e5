/* libfpeme: random numbers, boosts, rotations and flat phase space.
 *
 * A momentum is {E, px, py, pz}. An output may be one of the inputs. The functions keep no state of
 * their own, and raise no invalid, divide-by-zero or overflow exception while every component and
 * mass is zero or between 1e-50 and 1e50 in size. */
#ifndef FPE_ME_KINEMATICS_H
#define FPE_ME_KINEMATICS_H

#include "fpe/me.h"

#ifdef __cplusplus
extern "C" {
#endif

/* SplitMix64. Any initial state will do: `fpe_me_random random = {seed};` */
typedef struct fpe_me_random {
  uint64_t state;
} fpe_me_random;

/* Uniform between 0 and 1, and never either. */
FPE_ME_API double fpe_me_random_uniform(fpe_me_random *random);

/* Takes p from the rest frame of q to the frame in which q is given. `mass` is q's, passed because
 * the components of a fast q no longer hold it. With a mass of zero, out = p. */
FPE_ME_API void fpe_me_boost(const double p[4], const double q[4], double mass, double out[4]);

/* HELAS's rotation: takes p from the frame in which q points along +z to the frame in which q is
 * given. If q is along -z, p's three-momentum is reversed; if q is along +z or at rest, out = p. */
FPE_ME_API void fpe_me_rotxxx(const double p[4], const double q[4], double out[4]);

/* Draws an on-shell event of a process with RAMBO, in the centre-of-mass frame with the first beam
 * along +z, and returns its weight. The mean weight is the volume of phase space,
 * (2 pi)^4 delta^4(P - sum p) prod d^3p / ((2 pi)^3 2E).
 *
 * `energy` is the total. A decay takes the mass of its incoming leg instead, and a 2 -> 1 process
 * that of its outgoing leg, with weight 1. Below threshold the weight and the momenta are zero. */
FPE_ME_API double fpe_me_rambo(fpe_me_random *random, const fpe_me_info *process, double energy,
                               double *momenta);

#ifdef __cplusplus
}
#endif

#endif
