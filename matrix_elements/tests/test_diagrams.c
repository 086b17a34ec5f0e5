/* The engine against the diagram-by-diagram evaluator: values, weights, helicities and flows. */
#include "matrix_elements/tests/support.h"

enum { CHOICES = 24 };

static void allowed_flows_compare(const char *text, const oracle *slow,
                                  const fpe_me_numbering *tables) {
  const uint8_t *allowed = tables->allowed_flows;
  for (int channel = 1; channel <= (int)tables->channel_count; channel++)
    for (int flow = 1; flow <= (int)tables->flow_count; flow++)
      if (!*allowed++ == oracle_flow_leads(slow, tables, channel, flow))
        fail_msg("%s: channel %d is wrong about flow %d", text, channel, flow);
}

/* One event, repeated with every channel and many random numbers. */
static void event_compare(const char *text, const fpe_me_process *process, oracle *slow,
                          fpe_me_random *random) {
  const fpe_me_info *info = fpe_me_process_info(process);
  const fpe_me_numbering *tables = &info->numbering;
  sample events = sample_create(info, tables->channel_count + CHOICES);
  sample_draw(&events, random, info, 1);
  for (size_t i = 1; i < events.count; i++) {
    memcpy(sample_event(&events, i), events.momenta, events.event_size * sizeof(double));
    events.gs[i] = events.gs[0];
    events.channels[i] = tables->channel_count ? 1 + (int32_t)(i % tables->channel_count) : 0;
  }
  double expected = oracle_evaluate(slow, events.momenta, events.gs[0]);
  evaluate(process, sample_batch(&events, 0, 1));
  assert_close(text, events.values[0], expected, 1e-9);

  evaluate(process, sample_full_batch(&events, 0, events.count));
  for (size_t i = 0; i < events.count; i++) {
    int channel = events.channels[i];
    double weight = channel ? oracle_channel_weight(slow, tables, channel) : 1;
    /* A diagram may be zero but for rounding, so the difference is taken against a floor. */
    assert_close(text, events.values[i] + 1e-12 * expected, (weight + 1e-12) * expected, 1e-9);
    int helicity = oracle_helicity_choose(slow, tables, events.helicity_random[i]);
    int flow = oracle_flow_choose(slow, tables, channel, events.flow_random[i]);
    if (events.helicities[i] != helicity || events.flows[i] != flow)
      fail_msg("%s, channel %d: helicity %d and flow %d, not %d and %d", text, channel,
               events.helicities[i], events.flows[i], helicity, flow);
  }
  sample_free(&events);
}

/* Returns whether the process has any diagram. */
static bool process_compare(const char *text, int colours, const oracle_parameters *parameters) {
  static fpe_me_random random = {1};
  oracle *slow = oracle_create(text, colours, parameters);
  if (!slow) {
    fpe_me_model *model = model_with(parameters);
    fpe_me_process *process;
    if (!fpe_me_process_create(model, text, NULL, &process, NULL))
      fail_msg("%s has no diagram, but was planned", text);
    fpe_me_model_destroy(model);
    return false;
  }
  fpe_me_options options = {.colours = colours, .channels = oracle_channel_count(slow) > 0};
  fpe_me_process *process = plan(text, options, parameters);
  const fpe_me_numbering *tables = &fpe_me_process_info(process)->numbering;
  if (tables->channel_count != oracle_channel_count(slow))
    fail_msg("%s: %zu channels, not %zu", text, tables->channel_count, oracle_channel_count(slow));
  allowed_flows_compare(text, slow, tables);
  event_compare(text, process, slow, &random);
  fpe_me_process_destroy(process);
  oracle_destroy(slow);
  return true;
}

static void processes_compare(const char *const *texts, const oracle_parameters *parameters) {
  for (; *texts; texts++)
    if (!process_compare(*texts, 3, parameters))
      fail_msg("%s has no diagram", *texts);
}

static void the_evaluator_finds_madgraphs_diagrams(void **state) {
  (void)state;
  const struct {
    const char *text;
    size_t diagrams, channels;
  } cases[] = {{"e+ e- > mu+ mu-", 2, 2}, {"g g > t t~", 3, 3},         {"g u > t t~ u", 5, 5},
               {"g g > t t~ g", 16, 15},  {"g g > t t~ g g", 123, 105}, {"g g > g g g", 25, 15}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    oracle *slow = oracle_create(cases[i].text, 3, &oracle_defaults);
    assert_int_equal(oracle_diagram_count(slow), cases[i].diagrams);
    assert_int_equal(oracle_channel_count(slow), cases[i].channels);
    oracle_destroy(slow);
  }
}

/* Every 2 -> 2 process among these, at all orders, which takes in every kind of vertex. Those that
 * break a conservation law must be refused. */
static void every_two_to_two_process(void **state) {
  (void)state;
  const char *const names[] = {"u",   "u~",  "d",   "d~",  "b", "b~", "t", "t~", "e-", "e+", "ve",
                               "ve~", "ta-", "ta+", "vt~", "g", "a",  "z", "w+", "w-", "h"};
  const size_t n = COUNT(names);
  int compared = 0;
  for (size_t in = 0; in < n * n; in++)
    for (size_t out = 0; out < n * n; out++) {
      char text[64];
      snprintf(text, sizeof text, "%s %s > %s %s QED<=2", names[in / n], names[in % n],
               names[out / n], names[out % n]);
      if (in / n <= in % n && out / n >= out % n)
        compared += process_compare(text, 3, &oracle_defaults);
    }
  assert_int_equal(compared, 688);
}

static void electroweak_processes(void **state) {
  (void)state;
  processes_compare((const char *const[]){"e+ e- > w+ w- z",
                                          "e+ e- > w+ w- a",
                                          "e+ e- > z h h",
                                          "e+ e- > ve ve~ h",
                                          "e+ e- > e+ e- a",
                                          "e+ e- > ta+ ta- h",
                                          "e+ e- > t t~ h",
                                          "w+ w- > w+ w- z",
                                          "w+ w- > h h h",
                                          "z z > h h h",
                                          "h h > h h h",
                                          "a a > w+ w- a",
                                          "w+ a > w+ z h",
                                          "u d~ > w+ w+ w-",
                                          "u d~ > e+ ve a",
                                          "g b > t w- h",
                                          "g g > b b~ z",
                                          "c s~ > mu+ vm g",
                                          "e- e- > e- e- e+ e-",
                                          "e+ e- > mu- vm~ u d~",
                                          "e+ e- > e- ve~ e+ ve",
                                          "e+ e- > b b~ w+ w-",
                                          "u u > d d w+ w+",
                                          "g g > t t~ h h",
                                          "u d~ > w+ g g g",
                                          "a a > t t~ g",
                                          "ta+ ta- > vt vt~ h z",
                                          "g u > e+ e- u g",
                                          NULL},
                    &oracle_defaults);
}

static void decays_and_single_particles(void **state) {
  (void)state;
  processes_compare((const char *const[]){"u u~ > z", "u d~ > w+", "b b~ > h", "b w+ > t",
                                          "z > e+ e-", "h > b b~", "t > b w+", "t > b e+ ve",
                                          "t~ > b~ u~ d g", "h > e+ e- mu+ mu-", "z > b b~ g g",
                                          "ta- > vt mu- vm~", NULL},
                    &oracle_defaults);
}

static void several_quark_lines(void **state) {
  (void)state;
  processes_compare((const char *const[]){"u u > u u g", "u u~ > u u~ g", "u d > u d g QED<=3",
                                          "u u~ > t t~ u u~", "u u > u u u u~", "u c > t t~ u c",
                                          "g g > t t~ t t~", "g g > u u~ d d~", "u d~ > u d~ g g",
                                          "u d > d u s s~ QED<=2", "b b~ > t t~ g QED<=2",
                                          "g g > g g g g", "g g > t t~ g g", NULL},
                    &oracle_defaults);
}

static void coupling_orders_and_exclusions(void **state) {
  (void)state;
  processes_compare(
      (const char *const[]){
          "u u~ > t t~", "u u~ > t t~ QED<=2", "u u~ > t t~ QED=2", "u u~ > t t~ QCD=0",
          "u u~ > t t~ QCD<=0 / a", "b b~ > t t~ QED<=2 / h z", "b b~ > t t~ / g",
          "u u~ > d d~ g WEIGHTED<=3", "u u~ > d d~ g WEIGHTED<=5", "u d > u d z QCD=0",
          "u d > u d z QED<=1", "u u~ > u u~ d d~ QCD<=2 QED<=2", "u u~ > u u~ b b~ WEIGHTED<=6",
          "w+ w- > w+ w- / h", "w+ w- > z z / w+", "e+ e- > e+ e- / z", "z z > h h / h z", NULL},
      &oracle_defaults);
  assert_false(process_compare("e+ e- > mu+ mu- QED<=1", 3, &oracle_defaults));
  assert_false(process_compare("e+ e- > mu+ mu- / a z", 3, &oracle_defaults));
}

static void any_number_of_colours(void **state) {
  (void)state;
  const char *const texts[] = {"g g > g g", "g g > t t~ g", "u u > u u g QED<=2", "u d~ > w+ g g"};
  for (int colours = 2; colours <= 32; colours++)
    for (size_t i = 0; i < COUNT(texts); i++)
      assert_true(process_compare(texts[i], colours, &oracle_defaults));
  const char *const larger[] = {"g g > t t~ g g", "g g > u u~ u u~", "u u~ > d d~ s s~",
                                "g g > g g g"};
  for (int colours = 2; colours <= 32; colours *= 4)
    for (size_t i = 0; i < COUNT(larger); i++)
      assert_true(process_compare(larger[i], colours, &oracle_defaults));
}

static void other_parameters(void **state) {
  (void)state;
  const char *const texts[] = {"b b~ > w+ w- h", "ta+ ta- > t t~ z", "g b > t w- g",
                               "z h > z h h",    "g g > b b~ g",     NULL};
  oracle_parameters changed = {.inverse_alpha = 127.9,
                               .fermi = 1.2e-5,
                               .mass = {[5] = 30, [6] = 200, [15] = 12, [23] = 95, [25] = 300},
                               .width = {[6] = 9, [23] = 4, [24] = 3, [25] = 8},
                               .yukawa = {[5] = 20, [6] = 160, [15] = 15}};
  processes_compare(texts, &changed);
  changed.mass[5] = changed.mass[15] = 0; /* massless, but the Higgs boson still flips them */
  processes_compare(texts, &changed);
  changed.yukawa[5] = changed.yukawa[15] = changed.width[6] = changed.width[24] = 0;
  processes_compare(texts, &changed);
}

static void widths_kept_in_the_t_channel(void **state) {
  (void)state;
  oracle_parameters kept = oracle_defaults;
  kept.t_channel_widths = true;
  processes_compare((const char *const[]){"g g > t t~ g", "w+ w- > z z h", "e+ e- > ve ve~ h",
                                          "u u > d d w+ w+", "h > e+ e- mu+ mu-", NULL},
                    &kept);
}

static void polarised_beams(void **state) {
  (void)state;
  const char *const texts[] = {"e+ e- > mu+ mu-", "e- e+ > w+ w- z",    "ta+ ta- > t t~ g",
                               "a e- > ve w-",    "u u > u u g QED<=2", NULL};
  const double degrees[][2] = {{-0.8, 0.3}, {0, 0.6}, {1, -1}};
  oracle_parameters polarised = oracle_defaults;
  for (size_t i = 0; i < COUNT(degrees); i++) {
    memcpy(polarised.polarisation, degrees[i], sizeof degrees[i]);
    processes_compare(texts, &polarised);
  }
}

static void negative_yukawa_couplings(void **state) {
  (void)state;
  oracle_parameters flipped = oracle_defaults;
  flipped.yukawa[6] = -173;
  flipped.yukawa[5] = -40;
  processes_compare((const char *const[]){"u b > d t h", "w+ w- > t t~", "b b~ > z h", NULL},
                    &flipped);
}

/* Its diagrams keep their channels, and give what they give as the coupling tends to zero. */
static void a_coupling_of_zero(void **state) {
  (void)state;
  const struct {
    const char *text, *block;
    int index;
    bool vanishes;
  } cases[] = {{"h > b b~", "yukawa", 5, true},        {"g g > t t~ h", "yukawa", 6, true},
               {"b b~ > w+ w- h", "yukawa", 5, false}, {"e+ e- > t t~ h", "yukawa", 6, false},
               {"ta+ ta- > z z", "yukawa", 15, false}, {"z z > h h h", "mass", 25, false}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    sample events[2];
    for (int tiny = 0; tiny < 2; tiny++) {
      fpe_me_model *model = model_with(NULL);
      fpe_me_process *process;
      fpe_me_error error;
      assert_succeeds(fpe_me_model_set(model, cases[i].block, cases[i].index, tiny * 1e-6, &error),
                      &error);
      assert_succeeds(fpe_me_process_create(model, cases[i].text,
                                            &(fpe_me_options){.channels = true}, &process, &error),
                      &error);
      const fpe_me_info *info = fpe_me_process_info(process);
      events[tiny] = sample_create(info, info->numbering.channel_count);
      sample_draw(&events[tiny], &(fpe_me_random){1}, info, 1);
      evaluate(process, sample_full_batch(&events[tiny], 0, events[tiny].count));
      for (size_t event = 0; event < events[tiny].count; event++)
        assert_true(fpe_isfinite(events[tiny].values[event]));
      evaluate(process, sample_batch(&events[tiny], 0, events[tiny].count));
      fpe_me_process_destroy(process);
      fpe_me_model_destroy(model);
    }
    assert_int_equal(events[0].count, events[1].count);
    assert_close(cases[i].text, events[0].values[0], cases[i].vanishes ? 0 : events[1].values[0],
                 1e-6);
    sample_free(&events[0]);
    sample_free(&events[1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_evaluator_finds_madgraphs_diagrams),
      cmocka_unit_test(every_two_to_two_process),
      cmocka_unit_test(electroweak_processes),
      cmocka_unit_test(decays_and_single_particles),
      cmocka_unit_test(several_quark_lines),
      cmocka_unit_test(coupling_orders_and_exclusions),
      cmocka_unit_test(any_number_of_colours),
      cmocka_unit_test(other_parameters),
      cmocka_unit_test(widths_kept_in_the_t_channel),
      cmocka_unit_test(polarised_beams),
      cmocka_unit_test(negative_yukawa_couplings),
      cmocka_unit_test(a_coupling_of_zero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
