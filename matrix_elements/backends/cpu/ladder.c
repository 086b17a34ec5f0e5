#include "matrix_elements/backends/cpu/ladder.h"

#include "matrix_elements/backends/batch.h"

#include <fpe/robust.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
  SLICE_EVENTS = 2048, /* the most that one call of a kernel gets */
  RETRY_EVENTS = 32    /* whole vectors at any width */
};

typedef struct workspace {
  alignas(CACHE_LINE) struct workspace *next;
} workspace;

/* ---- Second tries ---- */

static bool has_bad_input(const event_batch *b, size_t legs, size_t event) {
  for (size_t i = 0; i < 4 * legs; i++) {
    const double *p = batch_component(b, legs, event, i);
    if (!fpe_isfinite(*p) || (i % 4 == 0 && fpe_to_bits(*p) > SIGN_BIT))
      return true;
  }
  return b->gs && (!fpe_isfinite(b->gs[event]) ||
                   (b->gs_is_alpha_s && fpe_to_bits(b->gs[event]) > SIGN_BIT));
}

/* Some events of a batch, copied together so that they fill vectors. */
typedef struct retry {
  size_t count;
  size_t events[RETRY_EVENTS], share_places[RETRY_EVENTS];
  double momenta[RETRY_EVENTS * FPE_ME_MAX_LEGS * 4];
  double gs[RETRY_EVENTS], helicity_random[RETRY_EVENTS], flow_random[RETRY_EVENTS];
  int32_t channels[RETRY_EVENTS], flow_channels[RETRY_EVENTS];
  double channel_random[RETRY_EVENTS], values[RETRY_EVENTS];
  int32_t helicities[RETRY_EVENTS], flows[RETRY_EVENTS], chosen_channels[RETRY_EVENTS];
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

static void run_rung(const ladder *self, int level, const event_batch *b, void *memory);

static void run_retry(const ladder *self, int level, const event_batch *b, retry *r, void *memory) {
  const size_t legs = self->legs;
#define GATHER(array, items)                                                                       \
  copy.array = gather(r, r->array, copy.array, (items) * sizeof *b->array);
#define ROOM(array, items) copy.array = b->array ? r->array : NULL;
#define SCATTER(array, items) scatter(r, b->array, r->array, sizeof *b->array);
  event_batch copy = *b;
  copy.momenta = b->momentum_stride ? NULL : b->momenta;
  BATCH_INPUTS(GATHER)
  BATCH_OUTPUTS(ROOM)
  for (size_t i = 0; b->momentum_stride && i < r->count; i++)
    for (size_t k = 0; k < 4 * legs; k++)
      memcpy(&r->momenta[4 * legs * i + k], batch_component(b, legs, r->events[i], k),
             sizeof(double));
  for (size_t i = 0; (b->shares || b->flow_shares) && i < r->count; i++)
    r->share_places[i] = b->share_places ? b->share_places[r->events[i]] : r->events[i];
  copy.count = r->count;
  copy.momenta = r->momenta;
  copy.momentum_stride = 0;
  copy.share_places = r->share_places;
  run_rung(self, level, &copy, memory);
  BATCH_OUTPUTS(SCATTER)
  r->count = 0;
}

/* Fills the last vector with copies of the last event, so that no lane is ever empty or stale. */
static void run_tail(const ladder *self, int level, const event_batch *b, size_t first,
                     void *memory) {
  retry r;
  r.count = self->rungs[level].kernel->lanes;
  for (size_t i = 0; i < r.count; i++)
    r.events[i] = first + i < b->count ? first + i : b->count - 1;
  run_retry(self, level, b, &r, memory);
}

/* Hands the troubled events to the rung at `level`, or flags them if there is none. */
static void resolve_trouble(const ladder *self, int level, const event_batch *b,
                            const uint8_t *troubled, void *memory) {
  retry r;
  r.count = 0;
  for (size_t i = 0; i < b->count; i++) {
    if (!troubled[i])
      continue;
    if (has_bad_input(b, self->legs, i))
      event_flag(b, i, FPE_ME_EVENT_BAD_INPUT);
    else if (level == self->rung_count)
      event_flag(b, i, FPE_ME_EVENT_SINGULAR);
    else
      r.events[r.count++] = i;
    if (r.count == RETRY_EVENTS)
      run_retry(self, level, b, &r, memory);
  }
  if (r.count)
    run_retry(self, level, b, &r, memory);
}

static void run_rung(const ladder *self, int level, const event_batch *b, void *memory) {
  const cpu_route *r = &self->rungs[level];
  event_batch whole = *b;
  whole.count -= b->count % r->kernel->lanes;
  uint8_t troubled[SLICE_EVENTS];
  r->kernel->run(r, &whole, memory, troubled);
  if (b->statuses)
    memset(b->statuses, level ? FPE_ME_EVENT_RECOMPUTED : FPE_ME_EVENT_OK, whole.count);
  if (memchr(troubled, 1, whole.count))
    resolve_trouble(self, level + 1, &whole, troubled, memory);
  if (whole.count < b->count)
    run_tail(self, level, b, whole.count, memory);
}

/* ---- Slices and threads ---- */

static bool run_slice(ladder *self, const event_batch *b, size_t first, size_t most) {
  pthread_mutex_lock(&self->lock);
  workspace *w = self->unused;
  self->unused = w ? w->next : NULL;
  pthread_mutex_unlock(&self->lock);
  if (!w && !(w = aligned_alloc(CACHE_LINE, sizeof *w + self->workspace_bytes)))
    return false;
  event_batch slice = batch_slice(b, self->legs, first, most);
  run_rung(self, 0, &slice, w + 1);
  pthread_mutex_lock(&self->lock);
  w->next = self->unused;
  self->unused = w;
  pthread_mutex_unlock(&self->lock);
  return true;
}

static bool run_in_threads(ladder *self, int threads, const event_batch *b) {
  /* Several slices for each thread even out a core that is busy with something else. */
  const size_t slices_per_thread = 8;
  size_t grain = (size_t)self->rungs->tiles * self->rungs->kernel->lanes;
  size_t step = (b->count / (slices_per_thread * threads * grain) + 1) * grain;
  step = step < SLICE_EVENTS ? step : SLICE_EVENTS;
  bool ran = true;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic) num_threads(threads) reduction(&& : ran)
#endif
  for (size_t first = 0; first < b->count; first += step)
    ran = run_slice(self, b, first, step) && ran;
  return ran;
}

fpe_me_code ladder_evaluate(ladder *self, int threads, const event_batch *batch,
                            fpe_me_error *error) {
  bool ran = true;
  if (threads > 1)
    ran = run_in_threads(self, threads, batch);
  else
    for (size_t first = 0; ran && first < batch->count; first += SLICE_EVENTS)
      ran = run_slice(self, batch, first, SLICE_EVENTS);
  return ran ? FPE_ME_OK
             : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory for a workspace of %zu bytes",
                           self->workspace_bytes);
}

void ladder_add(ladder *self, cpu_route route) {
  self->legs = (size_t)route.plan->info.legs;
  self->rungs[self->rung_count++] = route;
  size_t bytes = (size_t)route.tiles * route.plan->slots * route.kernel->slot_bytes;
  bytes = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
  if (bytes > self->workspace_bytes)
    self->workspace_bytes = bytes;
}

void ladder_close(ladder *self) {
  for (workspace *w = self->unused, *next; w; w = next) {
    next = w->next;
    free(w);
  }
  pthread_mutex_destroy(&self->lock);
}
