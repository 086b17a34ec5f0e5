/* Evaluating a batch: its checks, its threads, and a second try for the events that need one. */
#include "matrix_elements/interface/evaluate.h"

#include "matrix_elements/backends/batch.h"

#include <fpe/robust.h>
#include <string.h>

enum {
  SLICE_EVENTS = 2048, /* the most that one call of a kernel gets */
  RETRY_EVENTS = 32    /* whole vectors at any width */
};

static const uint64_t quiet_nan_bits = 0x7ff8000000000000U, sign_bit = 0x8000000000000000U;

/* ---- Checks ---- */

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

static fpe_me_code check_channels(const int32_t *channels, size_t count, size_t first,
                                  int32_t least, size_t most, fpe_me_error *error) {
  for (size_t i = 0; channels && i < count; i++)
    if ((uint32_t)channels[i] - (uint32_t)least >= most + 1 - (size_t)least)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                         "event %zu has channel %d, and the process has %zu%s", first + i + 1,
                         channels[i], most, most ? "" : ": it was created without channels");
  return FPE_ME_OK;
}

static fpe_me_code check_randoms(const double *randoms, size_t count, size_t first,
                                 const char *what, fpe_me_error *error) {
  const uint64_t one = fpe_to_bits(1.0);
  for (size_t i = 0; i < count; i++) {
    uint64_t bits = fpe_to_bits(randoms[i]);
    if (bits > one && bits != sign_bit)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                         "event %zu's random number for its %s is not from 0 to 1", first + i + 1,
                         what);
  }
  return FPE_ME_OK;
}

fpe_me_code events_check(const fpe_me_process *process, const fpe_me_batch *b, size_t first,
                         fpe_me_error *error) {
  size_t channels = process->info.numbering.channel_count;
  fpe_me_code code = check_channels(b->channels, b->count, first, 1, channels, error);
  if (code == FPE_ME_OK)
    code = check_channels(b->flow_channels, b->count, first, 0, channels, error);
  if (code == FPE_ME_OK && b->helicities)
    code = check_randoms(b->helicity_random, b->count, first, "helicity", error);
  if (code == FPE_ME_OK && b->flows)
    code = check_randoms(b->flow_random, b->count, first, "colour flow", error);
  return code;
}

static bool has_bad_input(const fpe_me_batch *b, size_t legs, size_t event) {
  const double *p = b->momenta + 4 * legs * event;
  for (size_t i = 0; i < 4 * legs; i++)
    if (!fpe_isfinite(p[i]) || (i % 4 == 0 && fpe_to_bits(p[i]) > sign_bit))
      return true;
  return b->gs && !fpe_isfinite(b->gs[event]);
}

/* ---- Second tries ---- */

/* Some events of a batch, copied together so that they fill vectors. */
typedef struct retry {
  size_t count;
  size_t events[RETRY_EVENTS];
  double momenta[RETRY_EVENTS * FPE_ME_MAX_LEGS * 4];
  double gs[RETRY_EVENTS], helicity_random[RETRY_EVENTS], flow_random[RETRY_EVENTS];
  int32_t channels[RETRY_EVENTS], flow_channels[RETRY_EVENTS];
  double values[RETRY_EVENTS];
  int32_t helicities[RETRY_EVENTS], flows[RETRY_EVENTS];
  uint8_t statuses[RETRY_EVENTS];
} retry;

static const void *gather(const retry *r, void *to, const void *from, size_t size) {
  for (size_t i = 0; from && i < r->count; i++)
    memcpy((char *)to + i * size, (const char *)from + r->events[i] * size, size);
  return from ? to : NULL;
}

static void scatter(const retry *r, void *to, const void *from, size_t size) {
  for (size_t i = 0; to && i < r->count; i++)
    memcpy((char *)to + r->events[i] * size, (const char *)from + i * size, size);
}

static void run_rung(const fpe_me_process *process, int level, const fpe_me_batch *b, void *memory);

static void run_retry(const fpe_me_process *process, int level, const fpe_me_batch *b, retry *r,
                      void *memory) {
  const fpe_me_batch copy = {
      .count = r->count,
      .momenta = gather(r, r->momenta, b->momenta, 4 * sizeof(double) * process->info.legs),
      .gs = gather(r, r->gs, b->gs, sizeof *b->gs),
      .channels = gather(r, r->channels, b->channels, sizeof *b->channels),
      .flow_channels = gather(r, r->flow_channels, b->flow_channels, sizeof *b->flow_channels),
      .helicity_random = gather(r, r->helicity_random, b->helicity_random, sizeof(double)),
      .flow_random = gather(r, r->flow_random, b->flow_random, sizeof(double)),
      .values = r->values,
      .helicities = b->helicities ? r->helicities : NULL,
      .flows = b->flows ? r->flows : NULL,
      .statuses = r->statuses};
  run_rung(process, level, &copy, memory);
  scatter(r, b->values, r->values, sizeof *b->values);
  scatter(r, b->helicities, r->helicities, sizeof *b->helicities);
  scatter(r, b->flows, r->flows, sizeof *b->flows);
  scatter(r, b->statuses, r->statuses, sizeof *b->statuses);
  r->count = 0;
}

/* Fills the last vector with copies of the last event, so that no lane is ever empty or stale. */
static void run_tail(const fpe_me_process *process, int level, const fpe_me_batch *b, size_t first,
                     void *memory) {
  retry r;
  r.count = process->rungs[level].kernel->lanes;
  for (size_t i = 0; i < r.count; i++)
    r.events[i] = first + i < b->count ? first + i : b->count - 1;
  run_retry(process, level, b, &r, memory);
}

void event_flag(const fpe_me_batch *b, size_t event, fpe_me_status status) {
  memcpy(&b->values[event], &quiet_nan_bits, sizeof quiet_nan_bits);
  if (b->statuses)
    b->statuses[event] = (uint8_t)status;
}

/* Hands the troubled events to the rung at `level`, or flags them if there is none. */
static void resolve_trouble(const fpe_me_process *process, int level, const fpe_me_batch *b,
                            const uint8_t *troubled, void *memory) {
  retry r;
  r.count = 0;
  for (size_t i = 0; i < b->count; i++) {
    if (!troubled[i])
      continue;
    if (has_bad_input(b, (size_t)process->info.legs, i))
      event_flag(b, i, FPE_ME_EVENT_BAD_INPUT);
    else if (level == process->rung_count)
      event_flag(b, i, FPE_ME_EVENT_SINGULAR);
    else
      r.events[r.count++] = i;
    if (r.count == RETRY_EVENTS)
      run_retry(process, level, b, &r, memory);
  }
  if (r.count)
    run_retry(process, level, b, &r, memory);
}

static void run_rung(const fpe_me_process *process, int level, const fpe_me_batch *b,
                     void *memory) {
  const rung *r = &process->rungs[level];
  fpe_me_batch whole = *b;
  whole.count -= b->count % r->kernel->lanes;
  uint8_t troubled[SLICE_EVENTS];
  r->kernel->run(process->plan, &whole, memory, r->tiles, troubled);
  if (b->statuses)
    memset(b->statuses, level ? FPE_ME_EVENT_RECOMPUTED : FPE_ME_EVENT_OK, whole.count);
  if (memchr(troubled, 1, whole.count))
    resolve_trouble(process, level + 1, &whole, troubled, memory);
  if (whole.count < b->count)
    run_tail(process, level, b, whole.count, memory);
}

/* ---- Slices and threads ---- */

static bool run_slice(const fpe_me_process *process, const fpe_me_batch *b, size_t first,
                      size_t most) {
  void *memory = workspace_take(process);
  if (!memory)
    return false;
  fpe_me_batch slice = batch_slice(b, (size_t)process->info.legs, first, most);
  run_rung(process, 0, &slice, memory);
  workspace_return(process, memory);
  return true;
}

static bool run_in_threads(const fpe_me_process *process, const fpe_me_batch *b) {
  /* Several slices for each thread even out a core that is busy with something else. */
  const size_t slices_per_thread = 8;
  size_t grain = (size_t)process->rungs->tiles * process->rungs->kernel->lanes;
  size_t step = (b->count / (slices_per_thread * process->threads * grain) + 1) * grain;
  step = step < SLICE_EVENTS ? step : SLICE_EVENTS;
  bool ran = true;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(process->threads) reduction(&& : ran)
#endif
  for (size_t first = 0; first < b->count; first += step)
    ran = run_slice(process, b, first, step) && ran;
  return ran;
}

fpe_me_code cpu_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                         fpe_me_error *error) {
  bool ran = true;
  if (process->threads > 1)
    ran = run_in_threads(process, batch);
  else
    for (size_t first = 0; ran && first < batch->count; first += SLICE_EVENTS)
      ran = run_slice(process, batch, first, SLICE_EVENTS);
  return ran ? FPE_ME_OK
             : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory for a workspace of %zu bytes",
                           process->info.workspace_bytes);
}

fpe_me_code fpe_me_process_evaluate(const fpe_me_process *process, const fpe_me_batch *batch,
                                    fpe_me_error *error) {
  fpe_me_code code = check_arrays(process, batch, error);
  if (code == FPE_ME_OK)
    code = events_check(process, batch, 0, error);
  if (code != FPE_ME_OK)
    return code;
  return process->gpu ? device_evaluate(process, batch, (residence){0}, error)
                      : cpu_evaluate(process, batch, error);
}

fpe_me_code fpe_me_process_evaluate_resident(const fpe_me_process *process,
                                             const fpe_me_batch *batch, void *stream,
                                             fpe_me_error *error) {
  fpe_me_code code = check_arrays(process, batch, error);
  if (code != FPE_ME_OK)
    return code;
  if (process->device != FPE_ME_CUDA)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "a batch in a GPU's memory needs a process on the device FPE_ME_CUDA");
  return device_evaluate(process, batch, (residence){true, stream}, error);
}
