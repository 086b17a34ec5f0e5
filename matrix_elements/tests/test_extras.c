/* A batch with fpe_me_extras, against plain batches of one channel each. */
#include "matrix_elements/tests/support.h"

#include <fenv.h>
#include <string.h>

enum { EVENTS = 43, STRIDE = 50, MOST_LEGS = 5, MOST_CHANNELS = 15, RARE = 5, BAD = 18 };

typedef struct columns {
  double momenta[4 * MOST_LEGS][STRIDE], shares[MOST_CHANNELS][STRIDE];
  double alpha_s[EVENTS], random[EVENTS], values[EVENTS];
  int32_t named[EVENTS], channels[EVENTS], helicities[EVENTS], flows[EVENTS];
  uint8_t statuses[EVENTS];
} columns;

static void columns_evaluate(const fpe_me_process *process, const sample *events, columns *c) {
  const fpe_me_info *info = fpe_me_process_info(process);
  fpe_me_random random = {7};
  for (size_t e = 0; e < EVENTS; e++) {
    for (int i = 0; i < 4 * info->legs; i++)
      c->momenta[i % 4 * info->legs + i / 4][e] = sample_event(events, e)[i];
    c->alpha_s[e] = e == BAD ? -0.1 : events->gs[e] * events->gs[e] / (4 * M_PI);
    c->random[e] = fpe_me_random_uniform(&random);
    c->named[e] = e % 3 ? -1 : events->channels[e] - 1;
  }
  const fpe_me_batch batch = {.count = EVENTS,
                              .momenta = *c->momenta,
                              .gs = c->alpha_s,
                              .flow_channels = c->named,
                              .helicity_random = events->helicity_random,
                              .flow_random = events->flow_random,
                              .values = c->values,
                              .helicities = c->helicities,
                              .flows = c->flows,
                              .statuses = c->statuses};
  const fpe_me_extras extras = {.momentum_stride = STRIDE,
                                .gs_is_alpha_s = true,
                                .counts_from_zero = true,
                                .shares = *c->shares,
                                .share_stride = STRIDE,
                                .channel_random = c->random,
                                .chosen_channels = c->channels};
  fpe_me_error error;
  feclearexcept(FE_ALL_EXCEPT);
  assert_succeeds(fpe_me_process_evaluate_with(process, &batch, &extras, &error), &error);
  assert_false(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
}

static void event_compare(const fpe_me_process *plain, sample *events, const columns *c, size_t e,
                          double tolerance) {
  const int count = (int)fpe_me_process_info(plain)->numbering.channel_count;
  const fpe_me_batch batch = sample_full_batch(events, e, 1);
  evaluate(plain, sample_batch(events, e, 1));
  const double value = events->values[e];
  assert_close("the value", c->values[e], value, tolerance);
  int drawn = 0;
  double sum = 0;
  for (int channel = 0; channel < count; channel++) {
    events->channels[e] = channel + 1;
    evaluate(plain, batch);
    assert_true(fabs(c->shares[channel][e] - events->values[e] / value) < tolerance);
    drawn += (sum += c->shares[channel][e]) < c->random[e];
  }
  assert_int_equal(c->channels[e], c->named[e] < 0 ? drawn : c->named[e]);
  events->channels[e] = c->channels[e] + 1;
  evaluate(plain, batch);
  assert_int_equal(c->helicities[e], events->helicities[e] - 1);
  assert_int_equal(c->flows[e], events->flows[e] - 1);
}

/* The events fill some vectors and a tail. One needs a second try, and one has bad input. */
static void compare(const char *text, fpe_me_options options, double tolerance) {
  options.channels = true;
  fpe_me_process *process = plan(text, options, NULL);
  fpe_me_process *plain = plan(text, (fpe_me_options){.channels = true}, NULL);
  sample events = sample_create(fpe_me_process_info(plain), EVENTS);
  sample_draw(&events, &(fpe_me_random){1}, fpe_me_process_info(plain), 1);
  events.gs[RARE] = 1e4;
  columns c = {0};
  columns_evaluate(process, &events, &c);
  assert_int_equal(c.statuses[BAD], FPE_ME_EVENT_BAD_INPUT);
  assert_int_equal(c.statuses[RARE], FPE_ME_EVENT_RECOMPUTED);
  for (size_t e = 0; e < EVENTS; e++)
    if (e != BAD)
      event_compare(plain, &events, &c, e, tolerance);
  for (int channel = 0; channel < MOST_CHANNELS; channel++)
    assert_true(c.shares[channel][EVENTS] == 0);
  sample_free(&events);
  fpe_me_process_destroy(process);
  fpe_me_process_destroy(plain);
}

static void columns_match_rows_at_every_width(void **state) {
  (void)state;
  FOR_EACH_ISA(isa) {
    compare("g g > t t~ g", (fpe_me_options){.isa = isa}, 1e-11);
    compare("g g > t t~", (fpe_me_options){.isa = isa, .precision = FPE_ME_FLOAT}, 1e-3);
  }
  compare("g g > t t~", (fpe_me_options){.threads = 2}, 1e-11);
}

static void columns_match_rows_on_the_emulated_device(void **state) {
  (void)state;
  compare("g g > t t~", (fpe_me_options){.device = FPE_ME_CUDA_EMULATED}, 1e-11);
  compare("g g > t t~ g", (fpe_me_options){.device = FPE_ME_CUDA_EMULATED}, 1e-11);
}

/* The flow that a random number chooses is where the cumulative share passes it. */
static void flow_shares_are_those_that_flows_are_chosen_by(void **state) {
  (void)state;
  fpe_me_process *process = plan("g g > t t~ g", (fpe_me_options){0}, NULL);
  sample events = sample_create(fpe_me_process_info(process), EVENTS);
  sample_draw(&events, &(fpe_me_random){1}, fpe_me_process_info(process), 1);
  events.gs[RARE] = 1e40;
  fpe_me_batch batch = sample_full_batch(&events, 0, EVENTS);
  batch.channels = NULL;
  double shares[6][STRIDE];
  fpe_me_error error;
  const fpe_me_extras extras = {.flow_shares = *shares, .share_stride = STRIDE};
  assert_succeeds(fpe_me_process_evaluate_with(process, &batch, &extras, &error), &error);
  for (size_t e = 0; e < EVENTS; e++) {
    int chosen = 1;
    double sum = 0;
    for (int flow = 0; flow < 6; flow++)
      chosen += (sum += shares[flow][e]) < events.flow_random[e];
    assert_close("the sum", sum, 1, 1e-12);
    assert_int_equal(events.flows[e], chosen);
  }
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void extras_that_do_not_fit_are_refused(void **state) {
  (void)state;
  fpe_me_process *with = plan("g g > t t~", (fpe_me_options){.channels = true}, NULL);
  fpe_me_process *without = plan("g g > t t~", (fpe_me_options){0}, NULL);
  sample events = sample_create(fpe_me_process_info(with), 2);
  const fpe_me_batch batch = sample_batch(&events, 0, 2);
  double shares[6];
  const struct {
    const fpe_me_process *process;
    fpe_me_extras extras;
    const char *words;
  } cases[] = {{with, {.momentum_stride = 1}, "stride"},
               {with, {.shares = shares, .share_stride = 1}, "stride"},
               {with, {.chosen_channels = events.channels}, "needs random numbers"},
               {with, {.channel_random = (const double[]){0, 2}}, "event 2's random number"},
               {without, {.shares = shares, .share_stride = 2}, "no channels"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    fpe_me_error error;
    assert_int_equal(
        fpe_me_process_evaluate_with(cases[i].process, &batch, &cases[i].extras, &error),
        FPE_ME_BAD_ARGUMENT);
    assert_non_null(strstr(error.message, cases[i].words));
  }
  sample_free(&events);
  fpe_me_process_destroy(with);
  fpe_me_process_destroy(without);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(columns_match_rows_at_every_width),
      cmocka_unit_test(columns_match_rows_on_the_emulated_device),
      cmocka_unit_test(flow_shares_are_those_that_flows_are_chosen_by),
      cmocka_unit_test(extras_that_do_not_fit_are_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
