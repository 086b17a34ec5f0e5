/* Where flavours are mixed, each one's events are copied together so that they fill vectors. */
#include "matrix_elements/hosts/umami/request.h"

#include <stdlib.h>
#include <string.h>

enum { CPU_GROUP_BYTES = 1 << 17, GPU_GROUP_BYTES = 1 << 26, GROUP_GRAIN = 64 };

size_t input_columns(const family *f, int key) {
  return key == IN_MOMENTA ? 4 * (size_t)flavour_info(f->flavours)->legs : 1;
}

size_t output_columns(const family *f, int key) {
  return key == OUT_SHARES ? f->diagrams.count : 1;
}

static size_t event_bytes(const family *f, const request *r) {
  size_t columns = 0;
  for (int key = 0; key < INPUT_COUNT; key++)
    columns += r->in[key] ? input_columns(f, key) : 0;
  for (int key = 0; key < OUT_STREAM; key++)
    columns += r->out[key] ? output_columns(f, key) : 0;
  return columns * sizeof(double);
}

void *request_allocate(request *copy, const family *f, const request *like, size_t count) {
  double *block = reallocarray(NULL, count, event_bytes(f, like)), *next = block;
  *copy = (request){.count = count, .stride = count};
  for (int key = 0; block && key < INPUT_COUNT; key++)
    if (like->in[key]) {
      copy->in[key] = next;
      next += count * input_columns(f, key);
    }
  for (int key = 0; block && key < OUT_STREAM; key++)
    if (like->out[key]) {
      copy->out[key] = next;
      next += count * output_columns(f, key);
    }
  return block;
}

fpe_me_code request_pass(const fpe_me_process *process, const request *r, bool is_resident,
                         fpe_me_error *error) {
  const fpe_me_batch batch = {.count = r->count,
                              .momenta = r->in[IN_MOMENTA],
                              .gs = r->in[IN_ALPHA_S],
                              .flow_channels = r->in[IN_DIAGRAM],
                              .helicity_random = r->in[IN_HELICITY_RANDOM],
                              .flow_random = r->in[IN_FLOW_RANDOM],
                              .values = r->out[OUT_VALUE],
                              .helicities = r->out[OUT_HELICITY],
                              .flows = r->out[OUT_FLOW]};
  const bool draws = r->out[OUT_DIAGRAM] || r->out[OUT_FLOW];
  const fpe_me_extras extras = {.momentum_stride = r->stride,
                                .gs_is_alpha_s = true,
                                .counts_from_zero = true,
                                .shares = r->out[OUT_SHARES],
                                .share_stride = r->stride,
                                .channel_random = draws ? r->in[IN_DIAGRAM_RANDOM] : NULL,
                                .chosen_channels = r->out[OUT_DIAGRAM],
                                .is_resident = is_resident,
                                .stream = r->out[OUT_STREAM]};
  return fpe_me_process_evaluate_with(process, &batch, &extras, error);
}

bool request_is_direct(const family *f, const request *r) {
  return f->flavour_count == 1 && flavour_info(f->flavours)->numbering.channel_count &&
         r->out[OUT_VALUE] && (!r->out[OUT_DIAGRAM] || r->in[IN_DIAGRAM_RANDOM]);
}

fpe_me_code flavours_check(const family *f, const int32_t *flavours, size_t count,
                           fpe_me_error *error) {
  const bool all_are_first =
      !flavours || !count ||
      (!*flavours && !memcmp(flavours, flavours + 1, (count - 1) * sizeof(int32_t)));
  for (size_t i = 0; !all_are_first && i < count; i++)
    if ((size_t)flavours[i] >= f->flavour_count)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                         "event %zu has the flavour %d, and the library has %zu, from 0", i + 1,
                         flavours[i], f->flavour_count);
  return FPE_ME_OK;
}

/* ---- One flavour's events ---- */

typedef struct group {
  const family *family;
  const flavour *flavour;
  const request *whole;
  request own;
  const size_t *events; /* each one's place in the whole */
  int32_t *own_diagram; /* for each of the family's, or -1 */
} group;

static void inputs_gather(const group *g) {
  for (int key = 0; key < INPUT_COUNT; key++) {
    if (!g->own.in[key] || input_size(key) != sizeof(double))
      continue;
    for (size_t column = 0; column < input_columns(g->family, key); column++) {
      const double *from = (const double *)g->whole->in[key] + column * g->whole->stride;
      double *to = (double *)g->own.in[key] + column * g->own.stride;
      for (size_t i = 0; i < g->own.count; i++)
        to[i] = from[g->events[i]];
    }
  }
}

static fpe_me_code diagrams_gather(const group *g, fpe_me_error *error) {
  const int32_t *named = g->whole->in[IN_DIAGRAM];
  const bool must_name = g->whole->out[OUT_DIAGRAM] && !g->whole->in[IN_DIAGRAM_RANDOM];
  for (size_t i = 0; named && i < g->own.count; i++) {
    const int32_t diagram = named[g->events[i]];
    const int32_t own = (size_t)diagram < g->family->diagrams.count ? g->own_diagram[diagram] : -1;
    if (own < 0 && (diagram != -1 || must_name))
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "event %zu has the diagram %d, %s '%s'",
                         g->events[i] + 1, diagram,
                         diagram == -1 ? "and no random number to draw one of" : "which is none of",
                         g->flavour->text);
    ((int32_t *)g->own.in[IN_DIAGRAM])[i] = own;
  }
  return FPE_ME_OK;
}

/* `numbers`, if not NULL, turns the flavour's into the family's. */
static void indices_scatter(const group *g, int key, const int32_t *numbers) {
  int32_t *to = g->whole->out[key];
  const int32_t *from = g->own.out[key];
  for (size_t i = 0; to && i < g->own.count; i++)
    to[g->events[i]] = numbers ? numbers[from[i]] : from[i];
}

static void outputs_scatter(const group *g) {
  double *values = g->whole->out[OUT_VALUE], *shares = g->whole->out[OUT_SHARES];
  for (size_t i = 0; values && i < g->own.count; i++)
    values[g->events[i]] = ((const double *)g->own.out[OUT_VALUE])[i];
  for (size_t d = 0; shares && d < g->flavour->diagram_count; d++) {
    double *to = shares + (size_t)g->flavour->diagrams[d] * g->whole->stride;
    const double *from = (const double *)g->own.out[OUT_SHARES] + d * g->own.stride;
    for (size_t i = 0; i < g->own.count; i++)
      to[g->events[i]] = from[i];
  }
  indices_scatter(g, OUT_FLOW, g->flavour->flows);
  indices_scatter(g, OUT_HELICITY, NULL);
  indices_scatter(g, OUT_DIAGRAM, g->flavour->diagrams);
}

static fpe_me_code group_evaluate(const group *g, fpe_me_error *error) {
  inputs_gather(g);
  fpe_me_code code = diagrams_gather(g, error);
  if (code)
    return code;
  request asked = g->own;
  int32_t *chosen = asked.out[OUT_DIAGRAM];
  if (!flavour_info(g->flavour)->numbering.channel_count) { /* its one diagram has all the weight */
    for (size_t i = 0; asked.out[OUT_SHARES] && i < asked.count; i++)
      ((double *)asked.out[OUT_SHARES])[i] = 1;
    if (chosen)
      memset(chosen, 0, asked.count * sizeof *chosen);
    asked.in[IN_DIAGRAM] = asked.in[IN_DIAGRAM_RANDOM] = NULL;
    asked.out[OUT_SHARES] = asked.out[OUT_DIAGRAM] = NULL;
  } else if (chosen && !asked.in[IN_DIAGRAM_RANDOM]) {
    memcpy(chosen, asked.in[IN_DIAGRAM], asked.count * sizeof *chosen);
    asked.out[OUT_DIAGRAM] = NULL;
  }
  fpe_me_error cause;
  if ((code = request_pass(g->flavour->process, &asked, false, &cause)))
    return fpe_me_fail(error, code, "among the events of '%s', from event %zu on: %s",
                       g->flavour->text, *g->events + 1, cause.message);
  outputs_scatter(g);
  return FPE_ME_OK;
}

static fpe_me_code flavour_evaluate(group *g, size_t count, fpe_me_error *error) {
  if (g->whole->in[IN_DIAGRAM]) {
    memset(g->own_diagram, -1, g->family->diagrams.count * sizeof *g->own_diagram);
    for (size_t d = 0; d < g->flavour->diagram_count; d++)
      g->own_diagram[g->flavour->diagrams[d]] = (int32_t)d;
  }
  fpe_me_code code = FPE_ME_OK;
  for (; count && !code; g->events += g->own.count, count -= g->own.count) {
    g->own.count = count < g->own.stride ? count : g->own.stride;
    code = group_evaluate(g, error);
  }
  return code;
}

/* ---- All flavours ---- */

/* Lists `count` events from `first` on by flavour. Flavour i's then end at ends[i]. */
static void events_sort(const group *g, size_t first, size_t count, size_t *ends, size_t *events) {
  const int32_t *flavours = g->whole->in[IN_FLAVOUR];
  memset(ends, 0, (g->family->flavour_count + 1) * sizeof *ends);
  for (size_t i = first; i < first + count; i++)
    ends[flavours ? flavours[i] + 1 : 1]++;
  for (size_t i = 1; i < g->family->flavour_count; i++)
    ends[i] += ends[i - 1];
  for (size_t i = first; i < first + count; i++)
    events[ends[flavours ? flavours[i] : 0]++] = i;
}

/* A window of events at a time, which stays in the cache while each flavour picks from it. */
static fpe_me_code windows_evaluate(group *g, size_t window, size_t *ends, size_t *events,
                                    fpe_me_error *error) {
  const request *r = g->whole;
  fpe_me_code code = FPE_ME_OK;
  for (size_t first = 0; first < r->count && !code; first += window) {
    const size_t count = r->count - first < window ? r->count - first : window;
    for (size_t d = 0; r->out[OUT_SHARES] && d < g->family->diagrams.count; d++)
      memset((double *)r->out[OUT_SHARES] + d * r->stride + first, 0, count * sizeof(double));
    events_sort(g, first, count, ends, events);
    for (size_t i = 0; i < g->family->flavour_count && !code; i++) {
      const size_t start = i ? ends[i - 1] : 0;
      g->flavour = &g->family->flavours[i];
      g->events = events + start;
      code = flavour_evaluate(g, ends[i] - start, error);
    }
  }
  return code;
}

fpe_me_code request_evaluate(const family *f, const request *r, fpe_me_error *error) {
  fpe_me_code code = flavours_check(f, r->in[IN_FLAVOUR], r->count, error);
  if (code || request_is_direct(f, r))
    return code ? code : request_pass(f->flavours->process, r, false, error);

  request like = *r;
  like.out[OUT_VALUE] = &like; /* the engine needs room for them in any case */
  const size_t bytes = flavour_info(f->flavours)->gpu ? GPU_GROUP_BYTES : CPU_GROUP_BYTES;
  size_t window = (bytes / event_bytes(f, &like) / GROUP_GRAIN + 1) * GROUP_GRAIN, room = window;
  window = window * f->flavour_count < r->count ? window * f->flavour_count : r->count;
  group g = {.family = f, .whole = r};
  void *arrays = request_allocate(&g.own, f, &like, room < window ? room : window);
  size_t *events = reallocarray(NULL, window + f->flavour_count + 1, sizeof *events);
  g.own_diagram = reallocarray(NULL, f->diagrams.count, sizeof *g.own_diagram);
  code = arrays && events && g.own_diagram
             ? windows_evaluate(&g, window, events + window, events, error)
             : fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  free(g.own_diagram);
  free(events);
  free(arrays);
  return code;
}
