/* The processes' part of the C interface: it checks what callers give, and calls a back end. */
#include "matrix_elements/interface/process.h"

#include "matrix_elements/interface/veto.h"

#include <stdlib.h>

enum { MAX_THREADS = 4096 };

static const backend *const backends[] = {[FPE_ME_CPU] = &cpu_backend,
                                          [FPE_ME_CUDA] = &cuda_backend,
                                          [FPE_ME_CUDA_EMULATED] = &emulated_backend};

static fpe_me_code check_options(const fpe_me_options *o, fpe_me_error *error) {
  static const char *const isa_names[] = {"", "scalar", "SSE4.2", "AVX2", "AVX-512", "NEON"};
  if ((unsigned)o->precision > FPE_ME_EXTENDED || (unsigned)o->isa > FPE_ME_ISA_NEON ||
      (unsigned)o->device >= sizeof backends / sizeof(backend *))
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
  fpe_me_code code = check_options(&o, error);
  if (code != FPE_ME_OK)
    return code;
  fpe_me_process *p = calloc(1, sizeof *p);
  if (!p)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  p->backend = backends[o.device];
  if ((code = plan_create(model, text, &o, &p->plan, error)) ||
      (code = p->backend->open(p->plan, &o, &p->state, error)))
    fpe_me_process_destroy(p);
  else
    *process = p;
  return code;
}

void fpe_me_process_destroy(fpe_me_process *process) {
  if (!process)
    return;
  if (process->state)
    process->backend->close(process->state);
  plan_destroy(process->plan);
  free(process);
}

const fpe_me_info *fpe_me_process_info(const fpe_me_process *process) {
  return process ? &process->plan->info : NULL;
}

double fpe_me_process_kernel_seconds(const fpe_me_process *process) {
  return process && process->backend->kernel_seconds
             ? process->backend->kernel_seconds(process->state)
             : 0;
}

static fpe_me_code check_arrays(const fpe_me_process *process, const fpe_me_batch *b,
                                fpe_me_error *error) {
  if (!process || !b || (b->count && (!b->momenta || !b->values)))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the process, the batch, its momenta or its values are NULL");
  if (b->helicities && !b->helicity_random)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "choosing a helicity needs random numbers");
  if (b->flows && !b->flow_random)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "choosing a colour flow needs random numbers");
  return FPE_ME_OK;
}

static fpe_me_code check_extras(const fpe_me_process *process, const fpe_me_extras *x, size_t count,
                                fpe_me_error *error) {
  if ((x->momentum_stride && x->momentum_stride < count) ||
      ((x->shares || x->flow_shares) && x->share_stride < count))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "a stride is less than the %zu events", count);
  if (x->chosen_channels && !x->channel_random)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "choosing a channel needs random numbers");
  if ((x->shares || x->channel_random) && !process->plan->info.numbering.channel_count)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the process has no channels to weigh: it was created without them, or has "
                       "no diagram of three-point vertices");
  if ((x->flow_shares || x->signs_by_helicity) && process->backend != &cpu_backend)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "only the CPU gives the flows' shares, or signs by helicity");
  if (x->is_resident && !process->backend->evaluate_resident)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "a batch in a GPU's memory needs a process on the device FPE_ME_CUDA");
  return FPE_ME_OK;
}

fpe_me_code fpe_me_process_evaluate_with(const fpe_me_process *process, const fpe_me_batch *batch,
                                         const fpe_me_extras *extras, fpe_me_error *error) {
  static const fpe_me_extras none;
  const fpe_me_extras *x = extras ? extras : &none;
  fpe_me_code code = check_arrays(process, batch, error);
  if (code || (extras && (code = check_extras(process, x, batch->count, error))))
    return code;
#define TAKE(array, items) .array = batch->array,
  const event_batch events = {.count = batch->count,
                              .channel_random = x->channel_random,
                              .chosen_channels = x->chosen_channels,
                              .shares = x->shares,
                              .flow_shares = x->flow_shares,
                              .signs_by_helicity = x->signs_by_helicity && batch->helicities,
                              .share_stride = x->share_stride,
                              .momentum_stride = x->momentum_stride,
                              .shift = x->counts_from_zero,
                              .gs_is_alpha_s = x->gs_is_alpha_s,
                              PLAIN_INPUTS(TAKE) PLAIN_OUTPUTS(TAKE)};
  const bool has_vetoes = process->plan->windows && (events.channels || events.shares);
  if (x->is_resident && has_vetoes)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "'$' cannot cut the channels of a batch in a GPU's memory: make that cut "
                       "yourself, and set bwcutoff to 0");
  if (x->is_resident)
    return process->backend->evaluate_resident(process->state, &events, x->stream, error);
  code = batch_check(&events, process->plan->info.numbering.channel_count, 0, error);
  if (code == FPE_ME_OK)
    code = process->backend->evaluate(process->state, &events, error);
  if (code == FPE_ME_OK && has_vetoes)
    veto_apply(process->plan, &events);
  return code;
}

fpe_me_code fpe_me_process_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                                    fpe_me_error *error) {
  return fpe_me_process_evaluate_with(process, batch, NULL, error);
}

fpe_me_code fpe_me_process_evaluate_resident(const fpe_me_process *process,
                                             const fpe_me_batch *batch, void *stream,
                                             fpe_me_error *error) {
  const fpe_me_extras resident = {.is_resident = true, .stream = stream};
  return fpe_me_process_evaluate_with(process, batch, &resident, error);
}
