/* Events from the corners of phase space, and from outside it. */
#ifndef FPE_ME_KINEMATICS_EXTREME_H
#define FPE_ME_KINEMATICS_EXTREME_H

#include "fpe/me_kinematics.h"

typedef enum extreme_kind {
  EXTREME_ORDINARY,  /* RAMBO, from 1e-3 to 1e7 GeV above threshold, as are the next five */
  EXTREME_BEAM,      /* a leg along a beam: exactly, or at an angle down to 1e-12 */
  EXTREME_REST,      /* a leg with no three-momentum */
  EXTREME_SOFT,      /* a leg scaled down by up to 1e-12 */
  EXTREME_COLLINEAR, /* two legs parallel: exactly, or at an angle down to 1e-12 */
  EXTREME_BOOSTED,   /* seen from a frame with gamma up to 1e6 */
  EXTREME_OFF_SHELL, /* massless momenta from 1e-3 to 1e7 GeV, half of the time with errors */
  EXTREME_ZERO,      /* some legs or components are zero */
  EXTREME_WILD,      /* components anywhere in the range of a double, subnormals included */
  EXTREME_KIND_COUNT
} extreme_kind;

extern const char *const extreme_names[EXTREME_KIND_COUNT];

/* Every component is finite, and no energy is negative. */
void extreme_draw(fpe_me_random *random, const fpe_me_info *process, extreme_kind kind,
                  double *momenta);

#endif
