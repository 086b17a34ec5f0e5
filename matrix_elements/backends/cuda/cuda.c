/* The CUDA back end: a batch runs on the GPU, and the CPU rechecks each event that it could not
 * finish. */
#include "matrix_elements/backends/backend.h"
#include "matrix_elements/backends/batch.h"
#include "matrix_elements/backends/cuda/gpu.h"

#include <fenv.h>
#include <fpe/fpe.h>
#include <fpe/robust.h>
#include <math.h>
#include <stdlib.h>

_Static_assert((int)FLAG_OK == FPE_ME_EVENT_OK && (int)FLAG_RECOMPUTED == FPE_ME_EVENT_RECOMPUTED,
               "a good event's flag is its status");

typedef struct cuda {
  const fpe_me_info *info;
  gpu *gpu;
  void *cpu; /* the state of the CPU back end */
  void (*tell)(const fpe_me_replay *bad, void *context);
  void *context;
  _Atomic uint64_t events; /* in all batches so far */
} cuda;

static double event_gs(const cuda *self, const event_batch *one) {
  if (!one->gs || !one->gs_is_alpha_s)
    return one->gs ? *one->gs : self->info->default_gs;
  const bool is_valid = fpe_isfinite(*one->gs) && fpe_to_bits(*one->gs) <= SIGN_BIT;
  return is_valid ? sqrt(4 * M_PI) * fpe_safe_sqrt(*one->gs) : NAN;
}

/* Runs under the caller's traps, and leaves the caller's exception flags as they were. An event
 * that only needed more range than a double has is nothing to tell. */
static fpe_me_code event_recheck(cuda *self, event_batch one, uint64_t number, bool was_not_finite,
                                 fpe_me_error *error) {
  const int faults = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  uint8_t status;
  one.statuses = one.statuses ? one.statuses : &status;
  fexcept_t raised;
  fegetexceptflag(&raised, faults);
  feclearexcept(faults);
  fpe_label_number("GPU event", (int64_t)number);
  const fpe_me_code code = cpu_backend.evaluate(self->cpu, &one, error);
  fpe_label(NULL);
  const bool is_clean = !fetestexcept(faults);
  fesetexceptflag(&raised, faults);
  if (code != FPE_ME_OK)
    return code;

  if (*one.statuses < FPE_ME_EVENT_SINGULAR)
    *one.statuses = FPE_ME_EVENT_RECOMPUTED;
  if (*one.statuses < FPE_ME_EVENT_SINGULAR && !fpe_isfinite(*one.values))
    event_flag(&one, 0, FPE_ME_EVENT_SINGULAR);
  if (!self->tell || !(was_not_finite || !is_clean || *one.statuses >= FPE_ME_EVENT_SINGULAR))
    return FPE_ME_OK;
  double gathered[4 * FPE_ME_MAX_LEGS];
  for (int i = 0; i < 4 * self->info->legs; i++)
    gathered[i] = *batch_component(&one, (size_t)self->info->legs, 0, (size_t)i);
  const double *momenta = one.momentum_stride ? gathered : one.momenta;
  self->tell(&(fpe_me_replay){number, self->info->legs, momenta, event_gs(self, &one),
                              self->info->precision, was_not_finite, is_clean, *one.statuses},
             self->context);
  return FPE_ME_OK;
}

/* The same for an event in the device's memory, whose arguments nothing has checked yet. */
static fpe_me_code resident_recheck(cuda *self, event_batch on_device, size_t index,
                                    uint64_t number, bool was_not_finite, fpe_me_error *error) {
  enum { legs = FPE_ME_MAX_LEGS };
  event_batch one = on_device;
  one.momentum_stride = 0;
  one.share_stride = 1;
  if (one.shares && !(one.shares = calloc(self->info->numbering.channel_count, sizeof(double))))
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
#define MAKE_ROOM(array, items)                                                                    \
  double array[items]; /* NOLINT(bugprone-macro-parentheses) */                                    \
  one.array = on_device.array ? (void *)(array) : NULL;
  BATCH_INPUTS(MAKE_ROOM)
  BATCH_OUTPUTS(MAKE_ROOM)
  fpe_me_code code = gpu_transfer(self->gpu, TRANSFER_FETCH, &on_device, &one, error);
  if (code == FPE_ME_OK)
    code = batch_check(&one, self->info->numbering.channel_count, index, error);
  if (code == FPE_ME_OK)
    code = event_recheck(self, one, number, was_not_finite, error);
  if (code == FPE_ME_OK)
    code = gpu_transfer(self->gpu, TRANSFER_STORE, &on_device, &one, error);
  free(one.shares);
  return code;
}

static fpe_me_code device_evaluate(cuda *self, const event_batch *batch, residence where,
                                   fpe_me_error *error) {
  if (batch->count == 0)
    return FPE_ME_OK;
  const bool has_flags = batch->statuses && !where.on_device;
  uint8_t *flags = has_flags ? batch->statuses : malloc(batch->count);
  if (!flags)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  const uint64_t before = (self->events += batch->count) - batch->count;
  fpe_me_code code = gpu_evaluate(self->gpu, batch, where, flags, error);
  for (size_t i = 0; code == FPE_ME_OK && i < batch->count; i++) {
    if (flags[i] < FLAG_TROUBLE)
      continue;
    const event_batch one = batch_slice(batch, (size_t)self->info->legs, i, 1);
    const bool was_not_finite = flags[i] == FLAG_NOT_FINITE;
    code = where.on_device ? resident_recheck(self, one, i, before + i + 1, was_not_finite, error)
                           : event_recheck(self, one, before + i + 1, was_not_finite, error);
  }
  if (!has_flags)
    free(flags);
  return code;
}

static fpe_me_code cuda_evaluate(void *state, const event_batch *batch, fpe_me_error *error) {
  return device_evaluate(state, batch, (residence){0}, error);
}

static fpe_me_code cuda_evaluate_resident(void *state, const event_batch *batch, void *stream,
                                          fpe_me_error *error) {
  return device_evaluate(state, batch, (residence){true, stream}, error);
}

static double cuda_kernel_seconds(void *state) {
  return gpu_kernel_seconds(((cuda *)state)->gpu);
}

/* The CPU rechecks one event at a time. */
static fpe_me_code cuda_open(plan *p, const fpe_me_options *o, void **state, fpe_me_error *error) {
  cuda *self = *state = malloc(sizeof *self);
  if (!self)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  *self = (cuda){&p->info, .tell = o->on_replay, .context = o->replay_context};
  fpe_me_code code = gpu_open(p, o, &self->gpu, error);
  const fpe_me_options scalar = {.precision = o->precision, .isa = FPE_ME_ISA_SCALAR};
  return code ? code : cpu_backend.open(p, &scalar, &self->cpu, error);
}

static void cuda_close(void *state) {
  cuda *self = state;
  if (self->cpu)
    cpu_backend.close(self->cpu);
  gpu_close(self->gpu);
  free(self);
}

const backend cuda_backend = {cuda_open, cuda_close, cuda_evaluate, cuda_evaluate_resident,
                              cuda_kernel_seconds};
const backend emulated_backend = {cuda_open, cuda_close, cuda_evaluate, NULL, cuda_kernel_seconds};
