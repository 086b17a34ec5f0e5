/* Every way to plan a process gives the same results, whether or not it is the cheapest today. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "matrix_elements/backends/backend.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/plan/strategy.h"
#include "matrix_elements/process/chain.h"

enum { EVENTS = 24, USUAL_ENERGY = 0 };

typedef struct subject {
  fpe_me_model *model;
  const char *text;
  reaction reaction;
  bool lacks_channels;
} subject;

typedef struct outcome {
  sample events;
  double *shares, *flow_shares;
} outcome;

static void text_read(pool *p, void *argument) {
  subject *s = argument;
  s->reaction = chain_read(p, s->model, s->text);
}

static plan *planned(const subject *s, strategy how, fpe_me_numbering numbering) {
  plan *p;
  fpe_me_error error;
  const fpe_me_options options = {.channels = !s->lacks_channels, .numbering = numbering};
  if (plan_build(s->model, &s->reaction, &options, how, &p, &error) != FPE_ME_OK)
    fail_msg("%s: %s", s->text, error.message);
  return p;
}

static outcome outcome_at(plan *p, fpe_me_precision precision, double energy) {
  const fpe_me_numbering *n = &p->info.numbering;
  outcome o = {sample_create(&p->info, EVENTS),
               calloc(1 + n->channel_count, sizeof(double[EVENTS])),
               calloc(n->flow_count, sizeof(double[EVENTS]))};
  fpe_me_random random = {3};
  sample_draw(&o.events, &random, &p->info, 1);
  for (size_t i = 0; energy != USUAL_ENERGY && i < EVENTS; i++)
    fpe_me_rambo(&random, &p->info, energy, sample_event(&o.events, i));
  const event_batch batch = {.count = EVENTS,
                             .momenta = o.events.momenta,
                             .gs = o.events.gs,
                             .helicity_random = o.events.helicity_random,
                             .values = o.events.values,
                             .shares = n->channel_count ? o.shares : NULL,
                             .flow_shares = o.flow_shares,
                             .helicities = o.events.helicities,
                             .share_stride = EVENTS};
  void *state;
  assert_int_equal(cpu_backend.open(p, &(fpe_me_options){.precision = precision}, &state, NULL), 0);
  assert_int_equal(cpu_backend.evaluate(state, &batch, NULL), 0);
  cpu_backend.close(state);
  return o;
}

static void outcome_free(outcome *o) {
  sample_free(&o->events);
  free(o->shares);
  free(o->flow_shares);
}

static bool are_close(const double *got, const double *expected, size_t count, bool are_shares) {
  for (size_t i = 0; i < count; i++)
    if (!(fabs(got[i] - expected[i]) <= 1e-10 * (are_shares ? 1 : fabs(expected[i]))))
      return false;
  return true;
}

static void strategy_compare(const subject *s, strategy how, fpe_me_numbering n,
                             const outcome *expected) {
  plan *p = planned(s, how, n);
  outcome got = outcome_at(p, FPE_ME_DOUBLE, USUAL_ENERGY);
  const char *other = NULL;
  for (size_t i = 0; i < EVENTS; i++)
    other = got.events.helicities[i] != expected->events.helicities[i] ? "helicities" : other;
  if (!are_close(got.flow_shares, expected->flow_shares, n.flow_count * EVENTS, true))
    other = "shares of flows";
  if (!are_close(got.shares, expected->shares, n.channel_count * EVENTS, true))
    other = "shares of channels";
  if (!are_close(got.events.values, expected->events.values, EVENTS, false))
    other = "values";
  if (other)
    fail_msg("%s has other %s with balance %d and method %d%s", s->text, other, how.balance,
             how.method, how.reflects ? ", reflected" : "");
  outcome_free(&got);
  plan_destroy(p);
}

static void strategies_compare(subject s) {
  fpe_me_error error;
  if (pool_run(text_read, &s, &error) != FPE_ME_OK)
    fail_msg("%s: %s", s.text, error.message);
  const particle *legs[FPE_ME_MAX_LEGS];
  for (int leg = 0; leg < s.reaction.legs; leg++)
    legs[leg] = &s.model->particles[s.reaction.particles[leg]];
  plan *first = planned(&s, (strategy){0}, (fpe_me_numbering){0});
  outcome expected = outcome_at(first, FPE_ME_EXTENDED, USUAL_ENERGY);
  assert_true(expected.events.values[0] != 0);
  for (balance b = BALANCE_LEGS; b < BALANCE_COUNT; b++)
    for (method m = SUM_CURRENTS; m < METHOD_COUNT; m++)
      for (int reflects = 0; reflects < 2; reflects++)
        if (b == BALANCE_LEGS || balance_is_other(b, legs, s.reaction.legs))
          strategy_compare(&s, (strategy){b, m, .reflects = reflects}, first->info.numbering,
                           &expected);
  outcome_free(&expected);
  plan_destroy(first);
}

static void processes_compare(const char *name, fpe_me_masses masses, const char *const *texts) {
  fpe_me_model *model;
  fpe_me_error error;
  if (fpe_me_model_open(name, masses, &model, &error) != FPE_ME_OK)
    fail_msg("%s", error.message);
  /* No table can name those of the toy's diagrams that differ only in a NEW coupling. */
  for (; *texts; texts++)
    strategies_compare((subject){model, *texts, .lacks_channels = strstr(*texts, "NEW")});
  fpe_me_model_destroy(model);
}

static void in_the_standard_model(void **state) {
  (void)state;
  static const char *const texts[] = {"g g > t t~ g g",
                                      "g u > e+ ve d g g",
                                      "g u > e+ e- u g g",
                                      "u u > u u e+ e- g",
                                      "u u~ > t t~ d d~ g",
                                      "e+ e- > t t~ z g",
                                      "e+ e- > w+ w- z h",
                                      "e+ e- > ta+ ta- a a",
                                      "u d > u d w+ w- QCD=0",
                                      "u d > u d g QED<=4",
                                      "u u~ > d d~ g QED^2==2",
                                      "g g > e+ ve b mu- vm~ b~",
                                      "t > b u d~ g g",
                                      "u{L} g > e+ e- u g",
                                      "u u~ > w+{0} z{T} d u~, w+ > e+ ve, z > mu+ mu-",
                                      "u u~ > t{L} t~ g, t > b e+ ve",
                                      "u u~ > z > e+ e- g g",
                                      NULL};
  processes_compare(NULL, FPE_ME_REAL_MASSES, texts);
  processes_compare(NULL, FPE_ME_COMPLEX_MASSES,
                    (const char *[]){"u u~ > e+ e- mu+ mu- g", "e+ e- > b b~ w+ w- g", NULL});
}

/* It has Majorana fermions, complex couplings, epsilon tensors and vertices of many legs. */
static void in_the_toy_model(void **state) {
  (void)state;
  processes_compare(TOY_MODEL, FPE_ME_REAL_MASSES,
                    (const char *[]){"u u~ > go go g", "e+ e- > n1 n1 z", "u u > t1 t1 g",
                                     "e+ e- > x1+ x1- h a", "u g > u h g NEW=1",
                                     "u u~ > e+ e- z g NEW=1", "e+ e- > t t~ z NEW=1", NULL});
}

static void the_search_keeps_the_numbering_and_saves_work(void **state) {
  (void)state;
  static const char *const texts[] = {"g u > e+ ve d g g", "g u > e+ e- u g g",
                                      "g g > e+ ve b mu- vm~ b~"};
  subject s = {0};
  assert_int_equal(fpe_me_model_create(&s.model, NULL), 0);
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    s.text = texts[i];
    assert_int_equal(pool_run(text_read, &s, NULL), 0);
    plan *first = planned(&s, (strategy){0}, (fpe_me_numbering){0}), *best;
    assert_int_equal(plan_create(s.model, s.text, &(fpe_me_options){.channels = true}, &best, NULL),
                     0);
    const fpe_me_numbering *a = &first->info.numbering, *b = &best->info.numbering;
    assert_int_equal(a->channel_count, b->channel_count);
    assert_memory_equal(a->channels, b->channels,
                        a->channel_count * (s.reaction.legs - 3) * sizeof *a->channels);
    assert_true(best->info.flops < 0.75 * first->info.flops);
    plan_destroy(first);
    plan_destroy(best);
  }
  fpe_me_model_destroy(s.model);
}

/* Their Z propagators' longitudinal parts cancel only between diagrams. */
static void the_search_costs_no_digits_at_high_energy(void **state) {
  (void)state;
  static const char *const texts[] = {"u c > u c h a g", "e+ d > e+ g d h a",
                                      "u c > u c z z QCD=0"};
  fpe_me_model *model;
  assert_int_equal(fpe_me_model_create(&model, NULL), 0);
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    plan *best;
    assert_int_equal(plan_create(model, texts[i], &(fpe_me_options){.channels = true}, &best, NULL),
                     0);
    outcome exact = outcome_at(best, FPE_ME_EXTENDED, 13000),
            got = outcome_at(best, FPE_ME_DOUBLE, 13000);
    double log_errors = 0;
    for (size_t k = 0; k < EVENTS; k++)
      log_errors += log10(1e-16 + fabs(got.events.values[k] / exact.events.values[k] - 1));
    if (log_errors / EVENTS > -12.5)
      fail_msg("%s has %.1f right digits", texts[i], -log_errors / EVENTS);
    outcome_free(&exact);
    outcome_free(&got);
    plan_destroy(best);
  }
  fpe_me_model_destroy(model);
}

static void a_way_that_outgrows_its_memory_stops(void **state) {
  (void)state;
  subject s = {.text = "g g > t t~ g g g"};
  assert_int_equal(fpe_me_model_create(&s.model, NULL), 0);
  assert_int_equal(pool_run(text_read, &s, NULL), 0);
  plan *first = planned(&s, (strategy){0}, (fpe_me_numbering){0}), *other;
  const strategy finishing = {.method = FINISH_DIAGRAMS, .most_bytes = first->planning_bytes};
  assert_int_equal(plan_build(s.model, &s.reaction, &(fpe_me_options){.channels = true}, finishing,
                              &other, NULL),
                   FPE_ME_TOO_LARGE);
  plan_destroy(first);
  fpe_me_model_destroy(s.model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(in_the_standard_model), cmocka_unit_test(in_the_toy_model),
      cmocka_unit_test(the_search_keeps_the_numbering_and_saves_work),
      cmocka_unit_test(the_search_costs_no_digits_at_high_energy),
      cmocka_unit_test(a_way_that_outgrows_its_memory_stops)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
