/* A process: its plan, and the means to run it. */
#ifndef FPE_ME_INTERFACE_PROCESS_H
#define FPE_ME_INTERFACE_PROCESS_H

#include "matrix_elements/backends/cpu/kernel.h"
#include "matrix_elements/backends/cuda/gpu.h"

#include <pthread.h>

/* The precision that was asked for, then double, then extended, without repeats. */
enum { MAX_RUNGS = 3 };

typedef struct rung {
  const cpu_kernel *kernel;
  unsigned tiles;
} rung;

/* Workspaces that no thread is using. Keeping them saves a large process its page faults. */
typedef struct workspace_stack {
  pthread_mutex_t lock;
  struct workspace *top;
} workspace_stack;

struct fpe_me_process {
  plan *plan;
  fpe_me_info info;
  int threads;
  rung rungs[MAX_RUNGS];
  int rung_count;
  workspace_stack *workspaces;

  /* With a GPU, the rungs are for the events that it hands back. */
  fpe_me_device device;
  gpu *gpu;
  void (*on_replay)(const fpe_me_replay *replay, void *context);
  void *replay_context;
};

/* Memory for any rung of the process, or NULL. */
void *workspace_take(const fpe_me_process *process);
void workspace_return(const fpe_me_process *process, void *memory);

#endif
