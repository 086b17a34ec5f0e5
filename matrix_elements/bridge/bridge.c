/* madevent's fbridge symbols on top of the engine. Whatever the engine cannot do, or does
 * differently, goes to the library that these symbols hide. */
#include <dlfcn.h>
#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/bridge/check.h"
#include "matrix_elements/interface/error.h"
#include "matrix_elements/text/names.h"
#include "matrix_elements/text/replay.h"

enum { FLAGGED_SHOWN = 5 };

typedef struct bridge {
  int32_t events, legs, components;
  subprocess sub;
  fpe_me_process *process;           /* NULL once every call is handed over */
  int32_t *channels, *flow_channels; /* this batch's, in the engine's numbers */
  uint8_t *statuses;
  size_t flagged_count;
  replay_log replays;

  bool has_replaced, checks, announced;
  fbridge_library replaced;
  void *replaced_handle; /* for the check, or for every call; NULL until it is needed */
} bridge;

static _Noreturn void stop(const char *cause) {
  fprintf(stderr, "libfpeme: error: %s, and no other library is loaded to take over\n", cause);
  exit(EXIT_FAILURE);
}

/* The engine goes first: deleting a CUDA build's bridge resets the device. */
static void bridge_release(bridge *self) {
  if (self->process)
    fpe_me_process_destroy(self->process);
  if (self->replaced_handle)
    self->replaced.destroy(&self->replaced_handle);
  self->process = self->replaced_handle = NULL;
}

static void hand_over(bridge *self, const fpe_me_error *cause) {
  if (!self->has_replaced)
    stop(cause->message);
  fprintf(stderr, "libfpeme: %s; handing every call to %s\n", cause->message, self->replaced.name);
  bridge_release(self);
  self->replaced.create(&self->replaced_handle, &self->events, &self->legs, &self->components);
}

static bool variable_is(const char *name, const char *value) {
  const char *text = getenv(name);
  return text && strcmp(text, value) == 0;
}

static fpe_me_code options_read(bridge *self, fpe_me_options *options, fpe_me_error *error) {
  static const char *const variables[][2] = {{"FPE_ME_PRECISION", "precision"},
                                             {"FPE_ME_ISA", "isa"},
                                             {"FPE_ME_DEVICE", "device"},
                                             {"FPE_ME_THREADS", "threads"}};
  if (self->has_replaced && strstr(self->replaced.name, "_cuda.so"))
    options->device = FPE_ME_CUDA;
  self->checks = self->has_replaced && !variable_is("FPE_ME_CHECK", "0");
  fpe_me_code code = FPE_ME_OK;
  for (size_t i = 0; i < sizeof variables / sizeof *variables && !code; i++) {
    const char *text = getenv(variables[i][0]);
    if (text && *text)
      code = option_set(options, variables[i][1], text, variables[i][0], error);
  }
  return code;
}

static fpe_me_code engine_start(bridge *self, fpe_me_error *error) {
  fpe_me_options options = {0};
  self->replays.prefix = "libfpeme";
  replay_log_attach(&self->replays, self->sub.text, &options);
  char directory[PATH_MAX];
  fpe_me_code code;
  if ((code = options_read(self, &options, error)) ||
      (code = subprocess_locate(directory, error)) ||
      (code = subprocess_plan(&self->sub, directory, options, &self->process, error)))
    return code;
  if (self->events < 1 || self->legs != self->sub.legs || self->components != 4)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "%d events of %d legs with %d components do not fit %s", self->events,
                       self->legs, self->components, self->sub.text);
  self->channels = calloc((size_t)self->events, sizeof *self->channels);
  self->flow_channels = calloc((size_t)self->events, sizeof *self->flow_channels);
  self->statuses = calloc((size_t)self->events, sizeof *self->statuses);
  if (!self->channels || !self->flow_channels || !self->statuses)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  return FPE_ME_OK;
}

/* Turns MadGraph's diagram and configuration numbers into channels. */
static fpe_me_code channels_translate(bridge *self, const fbridge_events *events,
                                      fpe_me_batch *batch, fpe_me_error *error) {
  for (size_t i = 0; events->channels && i < batch->count; i++) {
    self->channels[i] = table_look_up(&self->sub.channel_of_diagram, events->channels[i]);
    if (!self->channels[i])
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "diagram %d has no configuration",
                         events->channels[i]);
  }
  batch->channels = events->channels ? self->channels : NULL;

  int32_t any_graph = 0;
  for (size_t i = 0; events->igraph && i < batch->count; i++)
    any_graph |= events->igraph[i];
  for (size_t i = 0; any_graph && i < batch->count; i++) {
    self->flow_channels[i] = table_look_up(&self->sub.channel_of_configuration, events->igraph[i]);
    if (events->igraph[i] && !self->flow_channels[i])
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "configuration %d has no diagram",
                         events->igraph[i]);
  }
  batch->flow_channels = any_graph ? self->flow_channels : NULL;
  return FPE_ME_OK;
}

static fpe_me_code engine_evaluate(bridge *self, const fbridge_events *events,
                                   fpe_me_error *error) {
  fpe_me_batch batch = {.count = (size_t)self->events,
                        .momenta = events->momenta,
                        .gs = events->gs,
                        .helicity_random = events->helicity_random,
                        .flow_random = events->flow_random,
                        .values = events->values,
                        .helicities = events->helicities,
                        .flows = events->flows,
                        .statuses = self->statuses};
  fpe_me_code code = channels_translate(self, events, &batch, error);
  if (code || (code = fpe_me_process_evaluate(self->process, &batch, error)))
    return code;
  /* With neither a channel nor a graph, madevent expects no flow. */
  for (size_t i = 0; !batch.channels && i < batch.count; i++)
    if (!batch.flow_channels || !batch.flow_channels[i])
      batch.flows[i] = 0;
  return FPE_ME_OK;
}

/* Checks a batch if it can, and says what runs. One with nothing to compare leaves it to the next.
 */
static fpe_me_code engine_announce(bridge *self, const fbridge_events *events,
                                   fpe_me_error *error) {
  const fpe_me_info *info = fpe_me_process_info(self->process);
  char checked[256] = "not checked against another library";
  if (self->checks) {
    if (!self->replaced_handle)
      self->replaced.create(&self->replaced_handle, &(int32_t){CHECK_EVENTS}, &self->legs,
                            &self->components);
    agreement tally = check_run(&self->replaced, &self->replaced_handle, &self->sub,
                                info->precision, events, (size_t)self->events);
    if (tally.events == 0)
      return FPE_ME_OK;
    if (!agreement_holds(&tally))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                         "mismatch in the first %zu events of %s: values differ by up to %.1e, and "
                         "%zu have another helicity or colour",
                         tally.events, self->sub.text, tally.worst, tally.other_choices);
    snprintf(checked, sizeof checked, "%zu events agree with %s to %.0e", tally.events,
             self->replaced.name, tally.worst);
  }
  if (!variable_is("FPE_ME_QUIET", "1"))
    fprintf(stderr, "libfpeme: running %s in %s precision%s%.*s; %s\n", self->sub.text,
            precision_names[info->precision], info->gpu ? " on " : "",
            info->gpu ? (int)strcspn(info->gpu, ";") : 0, info->gpu ? info->gpu : "", checked);
  self->announced = true;
  return FPE_ME_OK;
}

/* madevent gives weight zero to a matrix element that it cannot use. But its test for one traps on
 * a NaN, or under -ffast-math may let it into the cross section. So it gets the zero from here. */
static void flagged_drop(bridge *self, const fbridge_events *events) {
  size_t count = (size_t)self->events, size = 4 * (size_t)self->legs;
  for (size_t i = 0; i < count; i++) {
    if (self->statuses[i] < FPE_ME_EVENT_SINGULAR)
      continue;
    events->values[i] = 0;
    if (self->flagged_count++ >= FLAGGED_SHOWN)
      continue;
    fprintf(stderr, "libfpeme: warning: weight 0 for an event %s, with g_s %.17g and momenta",
            self->statuses[i] == FPE_ME_EVENT_SINGULAR ? "that is singular" : "with bad input",
            events->gs[i]);
    for (size_t j = 0; j < size; j++)
      fprintf(stderr, " %.17g", events->momenta[i * size + j]);
    fputc('\n', stderr);
  }
}

FPE_ME_API void fbridgecreate_(void **handle, const int32_t *events, const int32_t *legs,
                               const int32_t *components);
FPE_ME_API void fbridgedelete_(void **handle);
FPE_ME_API fbridge_sequence fbridgesequence_;
FPE_ME_API void fbridgesequence_nomultichannel_(void **handle, const double *momenta,
                                                const double *gs, const double *helicity_random,
                                                const double *flow_random, void *sixth,
                                                void *seventh, void *eighth, void *ninth,
                                                void *tenth);
FPE_ME_API void fbridgegetngoodhel_(void **handle, int32_t *good, int32_t *total);

void fbridgecreate_(void **handle, const int32_t *events, const int32_t *legs,
                    const int32_t *components) {
  bridge *self = *handle = calloc(1, sizeof *self);
  if (!self)
    stop("out of memory");
  *self = (bridge){.events = *events, .legs = *legs, .components = *components};
  self->has_replaced = fbridge_library_find(&self->replaced, RTLD_NEXT);
  fpe_me_error error;
  if (engine_start(self, &error))
    hand_over(self, &error);
}

void fbridgedelete_(void **handle) {
  bridge *self = *handle;
  if (self->flagged_count)
    fprintf(stderr, "libfpeme: warning: %zu flagged events got weight 0\n", self->flagged_count);
  bridge_release(self);
  subprocess_free(&self->sub);
  free(self->channels);
  free(self->flow_channels);
  free(self->statuses);
  free(self);
  *handle = NULL;
}

void fbridgesequence_(void **handle, const double *momenta, const double *gs,
                      const double *helicity_random, const double *flow_random,
                      const int32_t *channels, void *seventh, void *eighth, void *ninth,
                      void *tenth, void *eleventh) {
  bridge *self = *handle;
  if (self->process) {
    void *arguments[] = {NULL, seventh, eighth, ninth, tenth, eleventh};
    void **rest = arguments + self->sub.has_igraph;
    if (*(const uint8_t *)rest[4]) /* only find the helicities, which the plan already has */
      return;
    fbridge_events events = {momenta, gs,      helicity_random, flow_random, channels,
                             rest[0], rest[1], rest[2],         rest[3]};
    fpe_me_error error;
    if (!engine_evaluate(self, &events, &error) &&
        (self->announced || !engine_announce(self, &events, &error))) {
      flagged_drop(self, &events);
      return;
    }
    hand_over(self, &error);
  }
  self->replaced.sequence(&self->replaced_handle, momenta, gs, helicity_random, flow_random,
                          channels, seventh, eighth, ninth, tenth, eleventh);
}

/* cudacpp's is this same call, so handing over to it would only come back here. */
void fbridgesequence_nomultichannel_(void **handle, const double *momenta, const double *gs,
                                     const double *helicity_random, const double *flow_random,
                                     void *sixth, void *seventh, void *eighth, void *ninth,
                                     void *tenth) {
  fbridgesequence_(handle, momenta, gs, helicity_random, flow_random, NULL, sixth, seventh, eighth,
                   ninth, tenth);
}

void fbridgegetngoodhel_(void **handle, int32_t *good, int32_t *total) {
  bridge *self = *handle;
  if (!self->process) {
    self->replaced.helicities_count(&self->replaced_handle, good, total);
    return;
  }
  const fpe_me_info *info = fpe_me_process_info(self->process);
  *good = (int32_t)info->nonzero_helicities;
  *total = (int32_t)info->numbering.helicity_count;
}
