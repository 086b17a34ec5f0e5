/* The ways to plan a process. All give the same results but for rounding, and none is the cheapest
 * for all processes. plan_create tries several. */
#ifndef FPE_ME_PLAN_STRATEGY_H
#define FPE_ME_PLAN_STRATEGY_H

#include "matrix_elements/plan/currents.h"
#include "matrix_elements/plan/plan.h"

/* All zeros is the one whose numbering callers get. */
typedef struct strategy {
  balance balance;
  method method;
  bool reflects;     /* mirror_reflect, in place of mirror_halve */
  size_t most_bytes; /* for planning, if that is to be less than usual */
} strategy;

/* As plan_create, in one way. The order of the channels depends on the balance, unless the options
 * give it. */
fpe_me_code plan_build(const fpe_me_model *model, const reaction *r, const fpe_me_options *options,
                       strategy how, plan **out, fpe_me_error *error);

#endif
