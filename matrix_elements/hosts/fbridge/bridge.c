#include "matrix_elements/hosts/fbridge/bridge.h"

#include <stdlib.h>

#include "fpe/robust.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/fbridge/check.h"
#include "matrix_elements/hosts/madevent/job.h"
#include "matrix_elements/hosts/option_words.h"

static fpe_me_code options_read(bridge *self, fpe_me_options *options, fpe_me_error *error) {
  if (self->replaced && strstr(self->replaced->name, "_cuda.so"))
    options->device = FPE_ME_CUDA;
  self->checks = self->replaced && !variable_is("FPE_ME_CHECK", "0");
  return job_options_read(options, error);
}

static fpe_me_code variant_plan(bridge *self, variant *by, int flavour, fpe_me_error *error) {
  const fpe_me_code code = subprocess_plan_flavour(&by->sub, self->directory, flavour, self->wanted,
                                                   self->options, &by->process, error);
  if (!code && !self->wanted && by->sub.shares_channels)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "FPE_ME_AS_CUDACPP is set, and cudacpp weighs a channel that diagrams share "
                       "by only one of them");
  return code;
}

/* The physics comes first, since a hand-over for any other cause must know it. */
static fpe_me_code engine_start(bridge *self, void *const sizes[3], fpe_me_error *error) {
  subprocess *sub = &self->first.sub;
  self->bad_events.prefix = "libfpeme";
  bad_event_log_attach(&self->bad_events, sub->text, &self->options);
  bool is_running;
  fpe_me_code code = subprocess_locate(self->directory, &is_running, error);
  self->wanted = variable_is("FPE_ME_AS_CUDACPP", "1") ? NULL : &self->physics;
  if (!code && self->wanted)
    physics_read(self->wanted, self->directory, is_running);
  if (code || (code = options_read(self, &self->options, error)) ||
      (code = variant_plan(self, &self->first, 1, error)))
    return code;
  self->events = *(const int32_t *)sizes[0];
  self->legs = *(const int32_t *)sizes[1];
  self->components = *(const int32_t *)sizes[2];
  if (self->events < 1 || self->legs != sub->legs || self->components != 4)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "%d events of %d legs with %d components do not fit %s", self->events,
                       self->legs, self->components, sub->text);
  self->channels = calloc((size_t)self->events, sizeof *self->channels);
  self->flow_channels = calloc((size_t)self->events, sizeof *self->flow_channels);
  self->statuses = calloc((size_t)self->events, sizeof *self->statuses);
  self->others = calloc(sub->flavours.count + 1, sizeof *self->others);
  if (!self->others || !self->channels || !self->flow_channels || !self->statuses)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  return FPE_ME_OK;
}

bool bridge_start(bridge *self, const fbridge_library *replaced, void *const sizes[3]) {
  self->replaced = replaced;
  if (engine_start(self, sizes, &self->failure)) {
    fpe_me_process_destroy(self->first.process);
    self->first.process = NULL;
  }
  return self->first.process;
}

static void variant_free(variant *self) {
  fpe_me_process_destroy(self->process);
  subprocess_free(&self->sub);
}

void bridge_finish(bridge *self) {
  flagged_sum_up(self->flagged_count);
  /* The engine goes first: deleting a CUDA build's bridge resets the device. */
  for (size_t i = 0; self->others && i < self->first.sub.flavours.count; i++)
    variant_free(&self->others[i]);
  variant_free(&self->first);
  if (self->replaced_handle)
    self->replaced->destroy(&self->replaced_handle);
  free(self->others);
  free(self->channels);
  free(self->flow_channels);
  free(self->statuses);
}

/* Turns MadGraph's diagram and configuration numbers into channels. A flavour may lack some. */
static fpe_me_code channels_translate(bridge *self, const subprocess *sub,
                                      const fbridge_events *events, fpe_me_batch *batch,
                                      fpe_me_error *error) {
  const int32_t *diagrams = events->channels;
  int32_t *channels = self->channels;
  for (size_t i = 0, count = diagrams ? batch->count : 0; i < count;) {
    const int32_t diagram = diagrams[i], channel = table_look_up(&sub->channel_of_diagram, diagram);
    if (!channel && !sub->has_flavours)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "diagram %d has no configuration", diagram);
    do
      channels[i++] = channel ? channel : 1;
    while (i < count && diagrams[i] == diagram);
  }
  batch->channels = events->channels ? self->channels : NULL;

  const int32_t *graphs = events->igraph;
  const bool any_graph =
      graphs && batch->count &&
      (*graphs || memcmp(graphs, graphs + 1, (batch->count - 1) * sizeof *graphs) != 0);
  for (size_t i = 0; any_graph && i < batch->count; i++) {
    self->flow_channels[i] = table_look_up(&sub->channel_of_configuration, events->igraph[i]);
    if (events->igraph[i] && !self->flow_channels[i] && !sub->has_flavours)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "configuration %d has no diagram",
                         events->igraph[i]);
  }
  batch->flow_channels = any_graph ? self->flow_channels : NULL;
  return FPE_ME_OK;
}

static fpe_me_code engine_evaluate(bridge *self, const variant *by, const fbridge_events *events,
                                   size_t count, uint8_t *statuses, fpe_me_error *error) {
  fpe_me_batch batch = {.count = count,
                        .momenta = events->momenta,
                        .gs = events->gs,
                        .helicity_random = events->helicity_random,
                        .flow_random = events->flow_random,
                        .values = events->values,
                        .helicities = events->helicities,
                        .flows = events->flows,
                        .statuses = statuses};
  fpe_me_code code = channels_translate(self, &by->sub, events, &batch, error);
  if (code || (code = fpe_me_process_evaluate(by->process, &batch, error)))
    return code;
  for (size_t i = 0; by->sub.has_flavours && events->channels && i < count; i++)
    if (!table_look_up(&by->sub.channel_of_diagram, events->channels[i]))
      batch.values[i] = 0;
  /* With neither a channel nor a graph, madevent expects no flow. */
  for (size_t i = 0; !batch.channels && i < batch.count; i++)
    if (!batch.flow_channels || !batch.flow_channels[i])
      batch.flows[i] = 0;
  return FPE_ME_OK;
}

static int flavour_of(const fbridge_events *events) {
  return events->flavours ? *events->flavours : 1;
}

/* Evaluates the sample again, with results of its own, and compares those. */
static fpe_me_code sample_compare(bridge *self, const variant *by, const check_sample *theirs,
                                  fbridge_events events, agreement *tally, fpe_me_error *error) {
  check_results ours;
  events.values = ours.values;
  events.helicities = ours.helicities;
  events.flows = ours.flows;
  fpe_me_code code = engine_evaluate(self, by, &events, theirs->count, NULL, error);
  if (!code && by->sub.shares_channels) { /* see check_ask */
    const fpe_me_batch whole = {
        .count = theirs->count, .momenta = events.momenta, .gs = events.gs, .values = ours.values};
    code = fpe_me_process_evaluate(by->process, &whole, error);
  }
  if (!code)
    *tally = check_compare(theirs, fpe_me_process_info(by->process)->precision, &events);
  return code;
}

/* Evaluates the sample again as cudacpp would, without what only the Fortran applies. */
static fpe_me_code as_cudacpp_compare(bridge *self, const check_sample *theirs,
                                      fbridge_events events, agreement *tally,
                                      fpe_me_error *error) {
  const fpe_me_options options = {.precision = self->options.precision};
  variant plain = {0};
  fpe_me_code code = subprocess_plan_flavour(&plain.sub, self->directory, flavour_of(&events), NULL,
                                             options, &plain.process, error);
  if (!code)
    code = sample_compare(self, &plain, theirs, events, tally, error);
  variant_free(&plain);
  return code;
}

/* Checks a batch if it can, and says what runs. One with nothing to compare leaves it to the next.
 */
static fpe_me_code engine_announce(bridge *self, variant *by, const fbridge_events *events,
                                   size_t count, fpe_me_error *error) {
  const fpe_me_info *info = fpe_me_process_info(by->process);
  const char *difference = self->physics.difference;
  char checked[256] = "not checked against another library";
  if (self->checks) {
    if (!self->replaced_handle)
      self->replaced->create(&self->replaced_handle, &(int32_t){CHECK_EVENTS}, &self->legs,
                             &self->components);
    check_sample theirs;
    check_ask(&theirs, self->replaced, &self->replaced_handle, &by->sub, events, count);
    agreement tally = check_compare(&theirs, info->precision, events);
    fpe_me_code code = by->sub.shares_channels
                           ? sample_compare(self, by, &theirs, *events, &tally, error)
                           : FPE_ME_OK;
    const bool leaves_out = *difference && !agreement_holds(&tally);
    if (code || (leaves_out && (code = as_cudacpp_compare(self, &theirs, *events, &tally, error))))
      return code;
    if (tally.events == 0)
      return FPE_ME_OK;
    if (!agreement_holds(&tally))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                         "mismatch in the first %zu events of %s: values differ by up to %.1e, and "
                         "%zu have another helicity or colour%s",
                         tally.events, by->sub.text, tally.worst, tally.other_choices,
                         tally.lost ? ", and the engine has no value for some" : "");
    snprintf(checked, sizeof checked, "%zu events agree with %s to %.0e%s%s", tally.events,
             self->replaced->name, tally.worst,
             by->sub.shares_channels ? " before the weights of shared channels" : "",
             leaves_out ? " without that, which it ignores" : "");
  }
  if (!variable_is("FPE_ME_QUIET", "1"))
    fprintf(stderr, "libfpeme: running %s in %s precision%s%.*s%s%s; %s\n", by->sub.text,
            precision_names[info->precision], info->gpu ? " on " : "",
            info->gpu ? (int)strcspn(info->gpu, ";") : 0, info->gpu ? info->gpu : "",
            *difference ? ", with " : "", difference, checked);
  by->announced = true;
  return FPE_ME_OK;
}

/* Evaluates events that all have one flavour. */
static fpe_me_code run_evaluate(bridge *self, const fbridge_events *events, size_t count,
                                fpe_me_error *error) {
  const int flavour = flavour_of(events);
  if (flavour != 1 && (size_t)flavour - 1 >= self->first.sub.flavours.count)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "matrix1.f has no flavour %d", flavour);
  variant *by = flavour == 1 ? &self->first : &self->others[flavour - 2];
  fpe_me_code code = by->process ? FPE_ME_OK : variant_plan(self, by, flavour, error);
  if (code || (code = engine_evaluate(self, by, events, count, self->statuses, error)) ||
      (!by->announced && (code = engine_announce(self, by, events, count, error))))
    return code;
  const fpe_me_batch batch = {.count = count,
                              .momenta = events->momenta,
                              .gs = events->gs,
                              .values = events->values,
                              .statuses = self->statuses};
  flagged_drop(&batch, self->legs, &self->flagged_count);
  return FPE_ME_OK;
}

bool bridge_evaluate(bridge *self, const fbridge_events *events) {
  const size_t count = (size_t)self->events;
  for (size_t first = 0, end; first < count; first = end) {
    end = events->flavours ? first + 1 : count;
    while (end < count && events->flavours[end] == events->flavours[first])
      end++;
    const fbridge_events run = {.momenta = events->momenta + 4 * (size_t)self->legs * first,
                                .gs = events->gs + first,
                                .helicity_random = events->helicity_random + first,
                                .flow_random = events->flow_random + first,
                                .channels = events->channels ? events->channels + first : NULL,
                                .igraph = events->igraph ? events->igraph + first : NULL,
                                .values = events->values + first,
                                .helicities = events->helicities + first,
                                .flows = events->flows + first,
                                .flavours = events->flavours ? events->flavours + first : NULL};
    if (run_evaluate(self, &run, end - first, &self->failure))
      return false;
  }
  use_announce();
  return true;
}
