/* A process: its plan, and the back end that runs it. It owns both. */
#ifndef FPE_ME_INTERFACE_PROCESS_H
#define FPE_ME_INTERFACE_PROCESS_H

#include "matrix_elements/backends/backend.h"

struct fpe_me_process {
  plan *plan;
  const backend *backend;
  void *state;
};

#endif
