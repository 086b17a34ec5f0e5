/* Creating and destroying processes. */
#include "matrix_elements/interface/process.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
  CACHE_LINE = 64,
  TILE_BUDGET = 256 << 10, /* bytes: half of a small level 2 cache */
  MAX_THREADS = 4096
};

typedef struct workspace {
  alignas(CACHE_LINE) struct workspace *next;
} workspace;

void *workspace_take(const fpe_me_process *process) {
  workspace_stack *stack = process->workspaces;
  pthread_mutex_lock(&stack->lock);
  workspace *w = stack->top;
  if (w)
    stack->top = w->next;
  pthread_mutex_unlock(&stack->lock);
  if (!w)
    w = aligned_alloc(CACHE_LINE, sizeof *w + process->info.workspace_bytes);
  return w ? w + 1 : NULL;
}

void workspace_return(const fpe_me_process *process, void *memory) {
  workspace_stack *stack = process->workspaces;
  workspace *w = (workspace *)memory - 1;
  pthread_mutex_lock(&stack->lock);
  w->next = stack->top;
  stack->top = w;
  pthread_mutex_unlock(&stack->lock);
}

static void add_rung(fpe_me_process *process, fpe_me_precision precision) {
  if (process->plan->guards[precision].max_scale == 0)
    return;
  const cpu_kernel *k = cpu_kernel_find(process->info.isa, precision);
  size_t tile_bytes = (size_t)process->plan->slots * k->slot_bytes;
  unsigned tiles = 1;
  while (tiles < MAX_TILES && 2 * tile_bytes * tiles <= TILE_BUDGET)
    tiles *= 2;
  process->rungs[process->rung_count++] = (rung){k, tiles};
  size_t bytes = (tiles * tile_bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
  if (bytes > process->info.workspace_bytes)
    process->info.workspace_bytes = bytes;
}

static fpe_me_code check_options(const fpe_me_options *o, fpe_me_error *error) {
  static const char *const isa_names[] = {"", "scalar", "SSE4.2", "AVX2", "AVX-512", "NEON"};
  if ((unsigned)o->precision > FPE_ME_EXTENDED || (unsigned)o->isa > FPE_ME_ISA_NEON ||
      (unsigned)o->device > FPE_ME_CUDA_EMULATED)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the precision, instruction set or device is not one of fpe/me.h");
  if (o->threads < 0 || o->threads > MAX_THREADS)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the number of threads is %d, and must be from 1 to %d", o->threads,
                       MAX_THREADS);
  if (!fpe_me_isa_available(o->isa))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "this processor has no %s", isa_names[o->isa]);
  if (o->device != FPE_ME_CPU && o->precision == FPE_ME_EXTENDED)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "only the CPU has extended precision");
#ifndef _OPENMP
  if (o->threads > 1)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "this build has no OpenMP, and so one thread");
#endif
  return FPE_ME_OK;
}

fpe_me_code fpe_me_process_create(const fpe_me_model *model, const char *text,
                                  const fpe_me_options *options, fpe_me_process **process,
                                  fpe_me_error *error) {
  if (!model || !text || !process)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model, the text or the result is NULL");
  *process = NULL;
  const fpe_me_options o = options ? *options : (fpe_me_options){0};
  plan *planned = NULL;
  fpe_me_code code = check_options(&o, error);
  if (code == FPE_ME_OK)
    code = plan_create(model, text, &o, &planned, error);
  if (code != FPE_ME_OK)
    return code;

  fpe_me_process *p = calloc(1, sizeof *p + sizeof *p->workspaces);
  if (!p) {
    plan_destroy(planned);
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  }
  p->workspaces = (workspace_stack *)(p + 1);
  pthread_mutex_init(&p->workspaces->lock, NULL);
  p->plan = planned;
  p->device = o.device;
  p->on_replay = o.on_replay;
  p->replay_context = o.replay_context;
  /* A GPU's events are rechecked one at a time. */
  const bool is_scalar = o.precision == FPE_ME_EXTENDED || o.device != FPE_ME_CPU;
  p->threads = o.threads && o.device == FPE_ME_CPU ? o.threads : 1;
  p->info = planned->info;
  p->info.precision = o.precision;
  p->info.isa = is_scalar ? FPE_ME_ISA_SCALAR : o.isa == FPE_ME_ISA_BEST ? cpu_best_isa() : o.isa;
  if (o.precision == FPE_ME_MIXED || o.precision == FPE_ME_FLOAT)
    add_rung(p, o.precision);
  if (o.precision != FPE_ME_EXTENDED)
    add_rung(p, FPE_ME_DOUBLE);
  add_rung(p, FPE_ME_EXTENDED);
  p->info.lanes = (int)p->rungs->kernel->lanes;
  if (o.device != FPE_ME_CPU) {
    code = gpu_open(planned, o.device, o.precision, &p->gpu, error);
    if (code != FPE_ME_OK) {
      fpe_me_process_destroy(p);
      return code;
    }
    p->info.gpu = gpu_describe(p->gpu);
  }
  *process = p;
  return FPE_ME_OK;
}

void fpe_me_process_destroy(fpe_me_process *process) {
  if (!process)
    return;
  for (workspace *w = process->workspaces->top, *next; w; w = next) {
    next = w->next;
    free(w);
  }
  pthread_mutex_destroy(&process->workspaces->lock);
  gpu_close(process->gpu);
  plan_destroy(process->plan);
  free(process);
}

const fpe_me_info *fpe_me_process_info(const fpe_me_process *process) {
  return process ? &process->info : NULL;
}

double fpe_me_process_kernel_seconds(const fpe_me_process *process) {
  return process && process->gpu ? gpu_kernel_seconds(process->gpu) : 0;
}
