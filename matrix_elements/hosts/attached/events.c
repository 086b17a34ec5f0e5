#include "matrix_elements/hosts/attached/events.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/base/error.h"
#include "matrix_elements/hosts/madevent/job.h"
#include "matrix_elements/hosts/madevent/likeness.h"

enum { HELICITY_TEXT_SIZE = 101, HELICITY_COLUMNS = 5 };

/* ---- Channels ---- */

static const int *configuration_of(const attached_job *job) {
  return job->program->configurations + job->most_configurations + 1;
}

static int diagram_of(const attached_job *job, const madevent_call *call, size_t event) {
  return call->place    ? call->diagrams[event]
         : call->number ? job->program->diagrams[call->number - 1]
                        : job->program->configurations[*configuration_of(job)];
}

static int32_t channel_of(const attached_job *job, const routine *self, const madevent_call *call,
                          size_t event) {
  return table_look_up(&self->sub.channel_of_diagram, diagram_of(job, call, event));
}

fpe_me_code events_prepare(const attached_job *job, running_routine *self,
                           const madevent_call *call, size_t first, size_t end, size_t *doubtful,
                           fpe_me_error *error) {
  *doubtful = end;
  for (size_t i = first; job->program->sums->weighs_channels && i < *doubtful; i++) {
    const int32_t channel = channel_of(job, &self->routine, call, i);
    if (!channel)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "diagram %d has no configuration",
                         diagram_of(job, call, i));
    if (!job->options.channels || self->routine.engine_channels[channel - 1])
      continue;
    bool is_exact;
    routine *r = &self->routine;
    if (!(r->engine_channels[channel - 1] =
              channel_like(&r->sub, channel, r->process, job->model, &is_exact)))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the engine has no diagram like its number %d",
                         diagram_of(job, call, i));
    *doubtful = is_exact ? end : i;
  }
  return FPE_ME_OK;
}

/* sde_strategy 2: the weights come from madevent's own function of the momenta. */
static double denominators_share(const attached_job *job, const routine *self,
                                 const double *momenta, int32_t channel) {
  const row_table *channels = &self->sub.channel_of_configuration;
  double own = 0, all = 0;
  for (int configuration = 1; (size_t)configuration <= channels->count; configuration++) {
    const int32_t other = table_look_up(channels, configuration);
    const double weight = other ? job->program->channel_cut(momenta, &configuration) : 0;
    own = other == channel ? weight : own;
    all += weight;
  }
  return fpe_safe_div(own, all, 1);
}

/* ---- Results ---- */

/* As Fortran's (20I5), which takes longer than a small matrix element. */
static void helicities_write(char *text, const subprocess *sub, int32_t row) {
  const int8_t *helicities = (const int8_t *)sub->helicities.rows + (size_t)(row - 1) * sub->legs;
  memset(text, ' ', HELICITY_TEXT_SIZE);
  for (int leg = 0; leg < sub->legs; leg++) {
    text += HELICITY_COLUMNS;
    text[-2] = helicities[leg] < 0 ? '-' : ' ';
    text[-1] = (char)('0' + abs(helicities[leg]));
  }
}

/* JAMP2(0:MAXFLOW), of which the first is the number of flows. */
static double *common_flow_weights(const attached_job *job) {
  return job->program->amplitudes + job->most_diagrams;
}

/* madevent itself chooses the flow: under MLM the scalar forms do not yet know by which diagram. */
static void choices_write(const attached_job *job, running_routine *self, const madevent_call *call,
                          size_t event, int32_t helicity, const double *shares, size_t stride) {
  const subprocess *sub = &self->routine.sub;
  const size_t flows = sub->flows.count;
  double *weights =
      call->place ? self->flow_weights + flows * EVENTS_AT_ONCE : common_flow_weights(job);
  if (call->place || job->program->sums->weighs_channels)
    weights[0] = (double)flows;
  for (size_t i = 0; i < flows; i++)
    weights[1 + i] = shares[i * stride];
  if (!call->place) {
    helicities_write(job->program->helicity_text, sub, helicity);
    return;
  }
  call->helicities[event] = helicity;
  job->program->flow_select(call->flow_randoms + event, weights, configuration_of(job),
                            &call->number, call->flows + event, &(int){call->place + (int)event});
}

fpe_me_code events_evaluate(attached_job *job, running_routine *self, const madevent_call *call,
                            size_t first, size_t count, double random, fpe_me_error *error) {
  const routine *r = &self->routine;
  const size_t size = 4 * (size_t)r->sub.legs;
  int32_t channels[EVENTS_AT_ONCE], helicities[EVENTS_AT_ONCE];
  uint8_t statuses[EVENTS_AT_ONCE];
  const bool weighs = job->program->sums->weighs_channels,
             weighs_diagrams = weighs && job->options.channels;
  for (size_t i = 0; weighs_diagrams && i < count; i++)
    channels[i] = r->engine_channels[channel_of(job, r, call, first + i) - 1];
  const fpe_me_batch batch = {.count = count,
                              .momenta = call->momenta + first * size,
                              .gs = job->program->couplings + call->place + first,
                              .channels = weighs_diagrams ? channels : NULL,
                              .helicity_random =
                                  call->place ? call->helicity_randoms + first : &random,
                              .values = call->values + first,
                              .helicities = helicities,
                              .statuses = statuses};
  const fpe_me_extras extras = {.flow_shares = self->flow_weights,
                                .share_stride = count,
                                .signs_by_helicity = r->traits.selects_squared_orders};
  const fpe_me_code code = fpe_me_process_evaluate_with(r->process, &batch, &extras, error);
  if (code)
    return code;
  flagged_drop(&batch, r->sub.legs, &job->flagged_count);

  const double average = fpe_me_process_info(r->process)->denominator / r->sub.denominator;
  for (size_t i = 0; i < count; i++) {
    batch.values[i] *= average;
    if (weighs && !weighs_diagrams && batch.values[i] != 0)
      batch.values[i] *=
          denominators_share(job, r, batch.momenta + i * size, channel_of(job, r, call, first + i));
    choices_write(job, self, call, first + i, helicities[i], self->flow_weights + i, count);
  }
  return FPE_ME_OK;
}

/* ---- The check ---- */

/* Has the Fortran sum over all helicities, and leaves no trace in its counts. */
static void fortran_sum(const attached_job *job, const madevent_call *call, size_t event) {
  const madevent_program *program = job->program;
  int *tries = program->good_helicities, tries_before[program->helicity_lists], unused = 0;
  int *finds = program->finds_helicities ? program->finds_helicities : &unused;
  const int finds_before = *finds, samples_before = program->sums->samples_helicities;
  memcpy(tries_before, tries, sizeof tries_before);
  memset(tries, 0, sizeof tries_before);
  *finds = program->sums->samples_helicities = 0;
  madevent_fortran_call(call, event);
  *finds = finds_before;
  program->sums->samples_helicities = samples_before;
  memcpy(tries, tries_before, sizeof tries_before);
}

static bool shares_agree(const double *weights, const double *shares, size_t count, double limit) {
  double all = 0;
  for (size_t i = 0; i < count; i++)
    all += weights[i];
  for (size_t i = 0; i < count; i++)
    if (!fpe_isfinite(all) || fabs(weights[i] - shares[i] * all) > limit * all)
      return false;
  return true;
}

fpe_me_code event_compare(attached_job *job, running_routine *self, const madevent_call *call,
                          size_t event, agreement *tally, fpe_me_error *error) {
  const size_t flows = self->routine.sub.flows.count;
  char *text = job->program->helicity_text, their_text[HELICITY_TEXT_SIZE];
  double *their_weights = self->flow_weights + flows * EVENTS_AT_ONCE;
  int their_helicity = 0, their_flow = 0;
  if (!call->place)
    memset(common_flow_weights(job) + 1, 0, flows * sizeof(double));
  fortran_sum(job, call, event);
  const double theirs = call->values[event];
  if (call->place) {
    their_helicity = call->helicities[event];
    their_flow = call->flows[event];
  } else {
    memcpy(their_text, text, sizeof their_text);
    memcpy(their_weights, common_flow_weights(job) + 1, flows * sizeof(double));
  }

  const fpe_me_code code =
      events_evaluate(job, self, call, event, 1, *job->program->last_random, error);
  if (code || !fpe_isfinite(theirs))
    return code;
  const double share_limit = tally->precision == FPE_ME_FLOAT ? 1e-2 : 1e-4;
  const bool same_choices =
      theirs == 0 ||
      (call->place
           ? their_helicity == call->helicities[event] && their_flow == call->flows[event]
           : memcmp(their_text, text, sizeof their_text) == 0 &&
                 shares_agree(their_weights, common_flow_weights(job) + 1, flows, share_limit));
  agreement_add(tally, call->values[event], theirs, same_choices);
  return FPE_ME_OK;
}
