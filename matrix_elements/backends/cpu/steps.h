/* Chooses each operation's loop once, so that running a plan is only calls. */
#ifndef FPE_ME_BACKENDS_CPU_STEPS_H
#define FPE_ME_BACKENDS_CPU_STEPS_H

#include "matrix_elements/backends/cpu/kernel.h"

/* Gives a route its steps, in `memory`. Its kernel, plan and tiles must be set. */
fpe_me_code steps_choose(cpu_route *route, pool *memory, fpe_me_error *error);

#endif
