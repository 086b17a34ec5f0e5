/* A back end runs a plan. It is a folder that defines one of these tables, and a row in
 * interface/process.c. */
#ifndef FPE_ME_BACKENDS_BACKEND_H
#define FPE_ME_BACKENDS_BACKEND_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/plan/plan.h"

typedef struct backend {
  /* Prepares to run a plan, with options that are valid, and completes the plan's `info`. The plan
   * outlives the state. If `*state` is set, it must be closed, even on failure. */
  fpe_me_code (*open)(plan *p, const fpe_me_options *options, void **state, fpe_me_error *error);
  void (*close)(void *state);

  /* Any number of threads may call the rest at once. This batch has passed batch_check. */
  fpe_me_code (*evaluate)(void *state, const event_batch *batch, fpe_me_error *error);
  /* These two may be NULL. fpe/me.h says what they do. */
  fpe_me_code (*evaluate_resident)(void *state, const event_batch *batch, void *stream,
                                   fpe_me_error *error);
  double (*kernel_seconds)(void *state);
} backend;

extern const backend cpu_backend, cuda_backend, emulated_backend;

#endif
