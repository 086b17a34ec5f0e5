/* What the planner accepts and refuses, and that its bounds hold for any parameters. */
#include <fenv.h>
#include <string.h>

#include "matrix_elements/tests/support.h"

static void assert_refused(const char *text, fpe_me_options options, fpe_me_code expected,
                           const char *reason) {
  fpe_me_model *model = model_with(NULL);
  fpe_me_process *process;
  fpe_me_error error = {""};
  fpe_me_code code = fpe_me_process_create(model, text, &options, &process, &error);
  if (code != expected || !strstr(error.message, reason))
    fail_msg("\"%s\" gives code %d, \"%s\"", text, code, error.message);
  assert_null(process);
  fpe_me_model_destroy(model);
}

static void bad_processes_are_refused_by_name(void **state) {
  (void)state;
  static const struct {
    const char *text;
    fpe_me_code code;
    const char *reason;
  } rows[] = {
      {"g g > t t~, t > b w+, w+ > e+ ve", FPE_ME_BAD_ARGUMENT, "no outgoing w+ to decay"},
      {"g g > t t~, (t > b w+", FPE_ME_BAD_ARGUMENT, "lacks its ')'"},
      {"g g > t t~, t g > b w+", FPE_ME_BAD_ARGUMENT, "one incoming particle"},
      {"g g > t t~ [QCD]", FPE_ME_UNSUPPORTED, "loop corrections"},
      {"g g > t t~ NP<=1", FPE_ME_UNSUPPORTED, "coupling order 'NP'"},
      {"g g > t t~ QED<=", FPE_ME_BAD_ARGUMENT, "QED needs"},
      {"g g > t1 t1~", FPE_ME_BAD_ARGUMENT, "no particle 't1'"},
      {"", FPE_ME_BAD_ARGUMENT, "one or two incoming"},
      {"g g t t~", FPE_ME_BAD_ARGUMENT, "one or two incoming"},
      {"g g g > t t~", FPE_ME_BAD_ARGUMENT, "one or two incoming"},
      {"g g > t t", FPE_ME_BAD_ARGUMENT, "no tree-level diagrams"},
      {"g g > h", FPE_ME_BAD_ARGUMENT, "no tree-level diagrams"},
      {"g g > t t~ QCD=1", FPE_ME_BAD_ARGUMENT, "at these coupling orders"},
      {"e+ e- > mu+ mu- / a z", FPE_ME_BAD_ARGUMENT, "no tree-level diagrams"},
      {"g g > g g g g g g g", FPE_ME_TOO_LARGE, "40320 colour flows, and the limit is 5040"},
      {"e+ e- > a a a a a a a a a", FPE_ME_TOO_LARGE, "the limit is 10 particles"},
  };
  for (size_t i = 0; i < COUNT(rows); i++)
    assert_refused(rows[i].text, (fpe_me_options){0}, rows[i].code, rows[i].reason);
  assert_refused("g g > g g", (fpe_me_options){.colours = 1}, FPE_ME_BAD_ARGUMENT, "from 2 to");
  assert_refused("h h > h h / h", (fpe_me_options){.channels = true}, FPE_ME_UNSUPPORTED,
                 "no channels");
}

static sample sample_evaluated(const fpe_me_process *process, size_t count) {
  sample events = sample_create(fpe_me_process_info(process), count);
  sample_draw(&events, &(fpe_me_random){7}, fpe_me_process_info(process), 1);
  evaluate(process, sample_batch(&events, 0, count));
  return events;
}

static double first_value(const char *text) {
  fpe_me_process *process = plan(text, (fpe_me_options){0}, NULL);
  sample events = sample_evaluated(process, 1);
  double value = events.values[0];
  sample_free(&events);
  fpe_me_process_destroy(process);
  return value;
}

static void spellings_of_one_process_agree(void **state) {
  (void)state;
  const char *const same[] = {"u u~>t t~ QED=2/z", "\tU U~  >  T T~ / Z qed <= 2\r\n",
                              "u u~ > t t~ WEIGHTED<=4 / z @1", "u u~ > t t~ QCD=2 / z h w+"};
  double expected = first_value("u u~ > t t~ / z QED<=2");
  for (size_t i = 0; i < COUNT(same); i++)
    assert_close(same[i], first_value(same[i]), expected, 1e-15);
  assert_true(fabs(first_value("u u~ > t t~") / expected - 1) > 1e-4);
}

static void *reversed_rows(const void *table, size_t rows, size_t row_bytes) {
  char *copy = malloc(rows * row_bytes);
  assert_non_null(copy);
  for (size_t i = 0; i < rows; i++)
    memcpy(copy + i * row_bytes, (const char *)table + (rows - 1 - i) * row_bytes, row_bytes);
  return copy;
}

/* With every table reversed, 1 - r picks the same helicity and flow as r did. */
static void a_callers_tables_only_renumber(void **state) {
  (void)state;
  const char *text = "g u > t t~ u";
  fpe_me_process *own = plan(text, (fpe_me_options){.channels = true}, NULL);
  const fpe_me_numbering n = fpe_me_process_info(own)->numbering;
  int8_t *helicities = reversed_rows(n.helicities, n.helicity_count, 5);
  int32_t *flows = reversed_rows(n.flows, n.flow_count, sizeof(int32_t[5][2]));
  fpe_me_propagator *channels =
      reversed_rows(n.channels, n.channel_count, sizeof(fpe_me_propagator[2]));
  channels[0] = (fpe_me_propagator){channels[0].legs ^ 31, -channels[0].pdg}; /* its other side */
  fpe_me_options options = {.channels = true,
                            .numbering = {n.helicity_count, helicities, n.flow_count, flows,
                                          n.channel_count, channels, NULL}};
  fpe_me_process *given = plan(text, options, NULL);

  sample a = sample_evaluated(own, 50), b = sample_evaluated(own, 50);
  for (size_t i = 0; i < b.count; i++) {
    b.channels[i] = (int32_t)n.channel_count + 1 - a.channels[i];
    b.helicity_random[i] = 1 - a.helicity_random[i];
    b.flow_random[i] = 1 - a.flow_random[i];
  }
  evaluate(own, sample_full_batch(&a, 0, a.count));
  evaluate(given, sample_full_batch(&b, 0, b.count));
  for (size_t i = 0; i < b.count; i++) {
    assert_close(text, b.values[i], a.values[i], 1e-13);
    assert_int_equal(a.helicities[i] + b.helicities[i], n.helicity_count + 1);
    assert_int_equal(a.flows[i] + b.flows[i], n.flow_count + 1);
  }

  channels[0].pdg = 25;
  assert_refused(text, options, FPE_ME_BAD_ARGUMENT, "channel 1 is repeated, or not a diagram");
  options.numbering.channel_count--;
  assert_refused(text, options, FPE_ME_BAD_ARGUMENT, "4 channels, and the process 5");
  options.numbering.flow_count--;
  assert_refused(text, options, FPE_ME_BAD_ARGUMENT, "lacks one of the process's 4 colour flows");
  flows[0] = 999;
  assert_refused(text, options, FPE_ME_BAD_ARGUMENT, "colour flow 1 is repeated, or not one");
  helicities[5] = 0;
  assert_refused(text, options, FPE_ME_BAD_ARGUMENT, "row 2 of the helicity table");

  sample_free(&a);
  sample_free(&b);
  free(helicities);
  free(flows);
  free(channels);
  fpe_me_process_destroy(own);
  fpe_me_process_destroy(given);
}

/* The plan treats its legs unequally, so the same value for two gluons swapped checks it. */
static void eight_legs_keep_bose_symmetry(void **state) {
  (void)state;
  fpe_me_process *process = plan("g g > t t~ g g g g", (fpe_me_options){0}, NULL);
  assert_int_equal(fpe_me_process_info(process)->numbering.flow_count, 720);
  sample events = sample_evaluated(process, 1);
  double before = evaluate_one(process, events.momenta);
  double(*p)[4] = (double(*)[4])events.momenta, swapped[4];
  memcpy(swapped, p[5], sizeof swapped);
  memcpy(p[5], p[6], sizeof swapped);
  memcpy(p[6], swapped, sizeof swapped);
  assert_true(before > 0);
  assert_close("swapped", evaluate_one(process, events.momenta), before, 1e-11);
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static fpe_me_model *model_draw(fpe_me_random *random) {
  static const struct {
    const char *block;
    int index;
    double least, most; /* powers of ten */
  } free_parameters[] = {{"sminputs", 1, 0, 12}, {"sminputs", 2, -14, 0}, {"mass", 5, -6, 6},
                         {"mass", 6, -6, 6},     {"mass", 23, -3, 6},     {"mass", 25, -6, 6},
                         {"yukawa", 5, -6, 6},   {"yukawa", 6, -6, 6},    {"decay", 6, -30, 6},
                         {"decay", 23, -30, 6},  {"decay", 24, -30, 6},   {"decay", 25, -30, 6}};
  fpe_me_model *model = model_with(NULL);
  for (size_t i = 0; i < COUNT(free_parameters); i++) {
    double power = fpe_me_random_uniform(random);
    power = free_parameters[i].least * (1 - power) + free_parameters[i].most * power;
    if (fpe_me_random_uniform(random) < 0.6) /* one that allows no W mass is refused, and left */
      fpe_me_model_set(model, free_parameters[i].block, free_parameters[i].index, pow(10, power),
                       NULL);
  }
  return model;
}

/* All legs within a small angle of the beams: every denominator is small at once, and for some
 * angle each is just above the guard. */
static void pencil_draw(fpe_me_random *random, int legs, double *momenta) {
  double angle = pow(10, -7 * fpe_me_random_uniform(random));
  double energy = pow(10, 14 * fpe_me_random_uniform(random) - 5);
  for (double *p = momenta; p < momenta + 4 * (size_t)legs; p += 4) {
    p[0] = energy * (0.5 + 0.5 * fpe_me_random_uniform(random));
    p[1] = p[0] * angle * (fpe_me_random_uniform(random) - 0.5);
    p[2] = p[0] * angle * (fpe_me_random_uniform(random) - 0.5);
    p[3] = sqrt(p[0] * p[0] - p[1] * p[1] - p[2] * p[2]);
  }
}

static void no_parameters_raise_an_exception(void **state) {
  (void)state;
  const char *const texts[] = {"g g > g g g g",     "g g > b b~ g g",          "w+ w- > z z h h",
                               "b b~ > t t~ h z",   "e+ e- > a a a a a",       "z z > w+ w- w+ w-",
                               "b t > b t h h h h", "b b~ > t t~ g QED<=3 / a"};
  const int exceptions = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  fpe_me_random random = {3};
  size_t ordinary = 0;
  for (size_t round = 0; round < 12 * COUNT(texts); round++) {
    fpe_me_options options = {.precision = (fpe_me_precision)(round % 3), .channels = true};
    options.colours = round % 5 ? 3 : 1000;
    feclearexcept(exceptions);
    fpe_me_model *model = round < 3 * COUNT(texts) ? model_with(NULL) : model_draw(&random);
    fpe_me_process *process;
    fpe_me_error error;
    assert_succeeds(
        fpe_me_process_create(model, texts[round % COUNT(texts)], &options, &process, &error),
        &error);
    assert_int_equal(fetestexcept(exceptions), 0);

    const fpe_me_info *info = fpe_me_process_info(process);
    sample events = sample_create(info, 24);
    sample_draw(&events, &random, info, 1);
    for (size_t i = 0; i + 4 < events.count; i++)
      pencil_draw(&random, info->legs, sample_event(&events, i));
    evaluate(process, sample_full_batch(&events, 0, events.count));
    for (size_t i = 0; i < events.count; i++) {
      assert_int_equal(fpe_isfinite(events.values[i]), events.statuses[i] < FPE_ME_EVENT_SINGULAR);
      ordinary += events.statuses[i] == FPE_ME_EVENT_OK;
    }
    sample_free(&events);
    fpe_me_process_destroy(process);
    fpe_me_model_destroy(model);
  }
  assert_true(ordinary > 100); /* or the fast path was not what ran */
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(bad_processes_are_refused_by_name),
                                     cmocka_unit_test(spellings_of_one_process_agree),
                                     cmocka_unit_test(a_callers_tables_only_renumber),
                                     cmocka_unit_test(eight_legs_keep_bose_symmetry),
                                     cmocka_unit_test(no_parameters_raise_an_exception)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
