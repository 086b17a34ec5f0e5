/* Evaluating a batch on a GPU, and then on the CPU each event that the GPU could not finish. */
#include "matrix_elements/interface/evaluate.h"

#include "matrix_elements/backends/batch.h"

#include <fenv.h>
#include <fpe/fpe.h>
#include <fpe/robust.h>
#include <stdlib.h>

_Static_assert((int)FLAG_OK == FPE_ME_EVENT_OK && (int)FLAG_RECOMPUTED == FPE_ME_EVENT_RECOMPUTED,
               "a good event's flag is its status");

/* Runs under the caller's traps, and leaves the caller's exception flags as they were. An event
 * that only needed more range than a double has is nothing to tell. */
static fpe_me_code event_recheck(const fpe_me_process *process, fpe_me_batch one, uint64_t number,
                                 bool was_not_finite, fpe_me_error *error) {
  const int faults = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  uint8_t status;
  one.statuses = one.statuses ? one.statuses : &status;
  fexcept_t raised;
  fegetexceptflag(&raised, faults);
  feclearexcept(faults);
  fpe_label_number("GPU event", (int64_t)number);
  const fpe_me_code code = cpu_evaluate(process, &one, error);
  fpe_label(NULL);
  const bool is_clean = !fetestexcept(faults);
  fesetexceptflag(&raised, faults);
  if (code != FPE_ME_OK)
    return code;

  if (*one.statuses < FPE_ME_EVENT_SINGULAR)
    *one.statuses = FPE_ME_EVENT_RECOMPUTED;
  if (*one.statuses < FPE_ME_EVENT_SINGULAR && !fpe_isfinite(*one.values))
    event_flag(&one, 0, FPE_ME_EVENT_SINGULAR);
  if (process->on_replay && (was_not_finite || !is_clean || *one.statuses >= FPE_ME_EVENT_SINGULAR))
    process->on_replay(&(fpe_me_replay){number, process->info.legs, one.momenta,
                                        one.gs ? *one.gs : process->info.default_gs,
                                        process->info.precision, was_not_finite, is_clean,
                                        *one.statuses},
                       process->replay_context);
  return FPE_ME_OK;
}

/* The same for an event in the device's memory, whose arguments nothing has checked yet. */
static fpe_me_code resident_recheck(const fpe_me_process *process, fpe_me_batch on_device,
                                    size_t index, uint64_t number, bool was_not_finite,
                                    fpe_me_error *error) {
  enum { legs = FPE_ME_MAX_LEGS };
  fpe_me_batch one = {.count = 1};
#define MAKE_ROOM(array, items)                                                                    \
  double array[items]; /* NOLINT(bugprone-macro-parentheses) */                                    \
  one.array = on_device.array ? (void *)(array) : NULL;
  BATCH_INPUTS(MAKE_ROOM)
  BATCH_OUTPUTS(MAKE_ROOM)
  fpe_me_code code = gpu_transfer(process->gpu, TRANSFER_FETCH, &on_device, &one, error);
  if (code == FPE_ME_OK)
    code = events_check(process, &one, index, error);
  if (code == FPE_ME_OK)
    code = event_recheck(process, one, number, was_not_finite, error);
  return code ? code : gpu_transfer(process->gpu, TRANSFER_STORE, &on_device, &one, error);
}

fpe_me_code device_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                            residence where, fpe_me_error *error) {
  if (batch->count == 0)
    return FPE_ME_OK;
  const bool has_flags = batch->statuses && !where.on_device;
  uint8_t *flags = has_flags ? batch->statuses : malloc(batch->count);
  if (!flags)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  const uint64_t before = gpu_events_count(process->gpu, batch->count);
  fpe_me_code code = gpu_evaluate(process->gpu, batch, where, flags, error);
  for (size_t i = 0; code == FPE_ME_OK && i < batch->count; i++) {
    if (flags[i] < FLAG_TROUBLE)
      continue;
    const fpe_me_batch one = batch_slice(batch, (size_t)process->info.legs, i, 1);
    const bool was_not_finite = flags[i] == FLAG_NOT_FINITE;
    code = where.on_device
               ? resident_recheck(process, one, i, before + i + 1, was_not_finite, error)
               : event_recheck(process, one, before + i + 1, was_not_finite, error);
  }
  if (!has_flags)
    free(flags);
  return code;
}
