/* What a P* directory's Fortran does to a matrix element, and cudacpp does not.
 *
 * It is read from the files that madevent is compiled from, and by the names there, so it is known
 * for any model and process: also for those that only cudacpp could run. */
#ifndef FPE_ME_HOSTS_MADEVENT_PHYSICS_H
#define FPE_ME_HOSTS_MADEVENT_PHYSICS_H

#include "fpe/me.h"

enum { PHYSICS_TEXT_SIZE = 256 };

typedef struct physics {
  double polarisation[2]; /* from -1 to 1 */
  double least_width;     /* over the mass: small_width_treatment */
  bool drops_t_channel_widths;
  bool is_running; /* this program was built in the directory */

  /* In words, or empty: the difference from cudacpp, and why the engine cannot make it up. */
  char difference[PHYSICS_TEXT_SIZE], obstacle[PHYSICS_TEXT_SIZE];
} physics;

/* It cannot fail: what cannot be read, and would matter, is an obstacle. `is_running` says that
 * this program was built in the directory. */
void physics_read(physics *self, const char *directory, bool is_running);

/* Turns cudacpp's model into the Fortran's. Fails on an obstacle, which it may add itself. */
fpe_me_code physics_apply(physics *self, const char *directory, fpe_me_model *model,
                          fpe_me_error *error);

#endif
