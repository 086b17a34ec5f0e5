/* The poles of a process's propagators that make its integral over phase space diverge. */
#ifndef FPE_ME_XSEC_POLES_H
#define FPE_ME_XSEC_POLES_H

#include "matrix_elements/fpe-me/xsec/cuts.h"
#include "matrix_elements/kinematics/channel_map.h"

/* A soft or collinear pole lies on the edge of phase space, so its masses tell whether it is there.
 * If one of the channel's is, and the cuts leave it in reach, this says in `advice` where it is and
 * what would cut it, and returns true. With `despite_widths`, so does one that a width keeps
 * finite.
 */
enum { ADVICE_SIZE = 160 };
bool pole_on_edge_find(const channel_map *map, const cuts *given, bool despite_widths,
                       char advice[ADVICE_SIZE]);

/* A propagator with no width may also go on shell inside phase space. Events show that, by falling
 * on both sides of it. Starts zeroed. */
typedef struct pole_sides {
  bool above[FPE_ME_MAX_LEGS], below[FPE_ME_MAX_LEGS];
} pole_sides;

/* Notes an event that passed the cuts. Returns a propagator that events have crossed, or NULL. */
const propagator *pole_crossed_find(pole_sides *seen, const channel_map *map, const momentum *p);

#endif
