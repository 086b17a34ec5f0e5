/* Polarised particles, squared orders and '$': their values, shares and choices. */
#include <string.h>

#include "matrix_elements/tests/support.h"

enum { EVENTS = 37 };

static sample events_of(const fpe_me_process *process) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample events = sample_create(info, EVENTS);
  sample_draw(&events, &(fpe_me_random){7}, info, 1);
  for (size_t i = 0; i < EVENTS; i++)
    events.gs[i] = info->default_gs;
  return events;
}

static double value_of(const char *text, const double *momenta) {
  fpe_me_process *process = plan(text, (fpe_me_options){0}, NULL);
  double value = evaluate_one(process, momenta);
  fpe_me_process_destroy(process);
  return value;
}

static void oracle_add(const char *text, const oracle_parameters *parameters, double sign,
                       const sample *events, double *sums) {
  oracle *slow = oracle_create(text, 3, parameters);
  for (size_t i = 0; i < EVENTS; i++)
    sums[i] += sign * oracle_evaluate(slow, sample_event(events, i), events->gs[i]);
  oracle_destroy(slow);
}

static void polarised_beams_are_the_oracles(void **state) {
  (void)state;
  oracle_parameters polarised = oracle_defaults;
  polarised.polarisation[0] = 1;
  polarised.polarisation[1] = -1;
  static const char *const pairs[][2] = {{"e+{R} e-{L} > w+ w- a", "e+ e- > w+ w- a"},
                                         {"g{+} b{-} > t w-", "g b > t w-"}};
  for (size_t k = 0; k < COUNT(pairs); k++) {
    fpe_me_process *process = plan(pairs[k][0], (fpe_me_options){0}, NULL);
    sample events = events_of(process);
    double expected[EVENTS] = {0};
    oracle_add(pairs[k][1], &polarised, 1, &events, expected);
    evaluate(process, sample_batch(&events, 0, EVENTS));
    for (size_t i = 0; i < EVENTS; i++)
      assert_close(pairs[k][0], events.values[i], expected[i], 1e-9);
    sample_free(&events);
    fpe_me_process_destroy(process);
  }
}

/* The value of the process in which each leg has one row's helicity. */
static double row_value(const fpe_me_info *info, size_t row, const char *orders,
                        const double *momenta) {
  char text[128] = "";
  for (int leg = 0; leg < info->legs; leg++)
    snprintf(text + strlen(text), sizeof text - strlen(text), "%d{%d} %s", info->pdg[leg],
             info->numbering.helicities[row * (size_t)info->legs + leg],
             leg == 1                ? "> "
             : leg + 1 == info->legs ? orders
                                     : "");
  return value_of(text, momenta);
}

/* Returns the number of negative rows. */
static int check_helicity_choice(const char *particles, const char *orders, double initial_states) {
  char text[128];
  snprintf(text, sizeof text, "%s %s", particles, orders);
  fpe_me_process *process = plan(text, (fpe_me_options){0}, NULL);
  const fpe_me_info *info = fpe_me_process_info(process);
  sample events = events_of(process);
  double rows[64], sum = 0, size = 0, below = 0;
  int negative = 0;
  assert_in_range(info->numbering.helicity_count, 2, COUNT(rows));
  for (size_t row = 0; row < info->numbering.helicity_count; row++) {
    sum += rows[row] = row_value(info, row, orders, events.momenta);
    size += fabs(rows[row]);
    negative += rows[row] < 0;
  }
  assert_close(text, evaluate_one(process, events.momenta), sum / initial_states, 1e-10);
  for (size_t row = 0; row < info->numbering.helicity_count; below += fabs(rows[row++])) {
    fpe_me_batch batch = sample_batch(&events, 0, 1);
    batch.helicity_random = &(double){fmin(1, (below + fabs(rows[row]) / 2) / size)};
    batch.helicities = events.helicities;
    evaluate(process, batch);
    if (fabs(rows[row]) > 1e-9 * size)
      assert_int_equal(*events.helicities, row + 1);
  }
  sample_free(&events);
  fpe_me_process_destroy(process);
  return negative;
}

static void helicities_are_chosen_by_their_sizes(void **state) {
  (void)state;
  assert_int_equal(check_helicity_choice("g{R} b > t{-+} w-{0+}", "", 2), 0);
  assert_true(check_helicity_choice("u d~ > u d~ z", "QED^2==4", 4) > 0);
}

static void an_interference_is_the_oracles(void **state) {
  (void)state;
  const char *text = "u u~ > u u~ g QED^2==2";
  fpe_me_process *process = plan(text, (fpe_me_options){0}, NULL);
  sample events = events_of(process);
  fpe_me_process_destroy(process);
  double whole[EVENTS] = {0}, parts[EVENTS] = {0};
  oracle_add("u u~ > u u~ g QED<=2", &oracle_defaults, 1, &events, whole);
  oracle_add("u u~ > u u~ g QED<=0", &oracle_defaults, 1, &events, parts);
  oracle_add("u u~ > u u~ g QCD<=1", &oracle_defaults, 1, &events, parts);
  FOR_EACH_ISA(isa) {
    for (fpe_me_precision precision = FPE_ME_DOUBLE; precision <= FPE_ME_EXTENDED; precision++) {
      process = plan(text, (fpe_me_options){.isa = isa, .precision = precision}, NULL);
      evaluate(process, sample_batch(&events, 0, EVENTS));
      int negative = 0;
      for (size_t i = 0; i < EVENTS; i++) {
        assert_close(text, parts[i] + events.values[i], whole[i],
                     precision == FPE_ME_FLOAT ? 1e-4 : 1e-10);
        negative += events.values[i] < 0 && events.statuses[i] == FPE_ME_EVENT_OK;
      }
      assert_true(negative > EVENTS / 4);
      fpe_me_process_destroy(process);
    }
  }
  sample_free(&events);
}

/* As a difference of squares it would have no digit left. */
static void a_small_interference_keeps_its_digits(void **state) {
  (void)state;
  fpe_me_process *process = plan("u u > u u QED^2==2", (fpe_me_options){0}, NULL);
  sample events = events_of(process);
  double large = evaluate_one(process, events.momenta);
  *events.gs *= 1e-12;
  evaluate(process, sample_batch(&events, 0, 1));
  assert_close("at a small g_s", *events.values * 1e24, large, 1e-12);
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void an_interference_has_the_channels_of_its_diagrams(void **state) {
  (void)state;
  fpe_me_process *all = plan("u u > u u QED<=2", (fpe_me_options){.channels = true}, NULL);
  fpe_me_options options = {.channels = true, .numbering = fpe_me_process_info(all)->numbering};
  fpe_me_process *part = plan("u u > u u QED^2==2", options, NULL);
  sample events = events_of(all);
  double shares[2];
  for (size_t i = 0; i < EVENTS; i++) {
    for (int k = 0; k < 2; k++) {
      evaluate(k ? part : all, sample_full_batch(&events, i, 1));
      shares[k] = events.values[i] / evaluate_one(k ? part : all, sample_event(&events, i));
    }
    assert_close("a share", shares[1], shares[0], 1e-10);
  }
  sample_free(&events);
  fpe_me_process_destroy(part);
  fpe_me_process_destroy(all);
}

/* A gluon has both flows, and a photon only that in which each quark keeps its colour. */
static void an_interference_has_the_flows_of_both_its_sides(void **state) {
  (void)state;
  fpe_me_process *process = plan("u c > u c QED^2==2", (fpe_me_options){0}, NULL);
  const fpe_me_numbering *tables = &fpe_me_process_info(process)->numbering;
  assert_int_equal(tables->flow_count, 2);
  sample events = events_of(process);
  fpe_me_batch batch = sample_full_batch(&events, 0, EVENTS);
  batch.channels = NULL;
  evaluate(process, batch);
  for (size_t i = 0; i < EVENTS; i++) {
    const int32_t *tags = tables->flows + 8 * (size_t)(events.flows[i] - 1);
    assert_int_equal(tags[0], tags[4]);
  }
  sample_free(&events);
  fpe_me_process_destroy(process);
}

/* The number of channels, of the photon's and the Z's, that a '$' leaves at this energy. */
static int count_channels_left(const char *text, double energy, double bwcutoff) {
  const double e = energy / 2;
  const double momenta[] = {e, 0,       0, e,       e, 0,        0, -e,
                            e, 0.6 * e, 0, 0.8 * e, e, -0.6 * e, 0, -0.8 * e};
  fpe_me_model *model = model_with(NULL);
  fpe_me_process *process;
  fpe_me_error error;
  if (bwcutoff >= 0)
    assert_succeeds(fpe_me_model_set_bwcutoff(model, bwcutoff, &error), &error);
  assert_succeeds(
      fpe_me_process_create(model, text, &(fpe_me_options){.channels = true}, &process, &error),
      &error);
  double whole, value, shares[2];
  fpe_me_batch batch = {.count = 1, .momenta = momenta, .values = &whole};
  assert_succeeds(
      fpe_me_process_evaluate_with(process, &batch,
                                   &(fpe_me_extras){.shares = shares, .share_stride = 1}, &error),
      &error);
  assert_close(text, whole, value_of("e+ e- > mu+ mu-", momenta), 1e-13);
  int left = 0;
  for (int32_t channel = 1; channel <= 2; channel++) {
    evaluate(process, (fpe_me_batch){
                          .count = 1, .momenta = momenta, .values = &value, .channels = &channel});
    assert_true(fabs(value - whole * shares[channel - 1]) <= 1e-13 * whole);
    assert_true(value > 0 ||
                fpe_me_process_info(process)->numbering.channels[channel - 1].pdg == 23);
    left += value > 0;
  }
  fpe_me_process_destroy(process);
  fpe_me_model_destroy(model);
  return left;
}

static void a_dollar_cuts_a_channel_near_its_pole(void **state) {
  (void)state;
  const double mass = oracle_defaults.mass[23], width = oracle_defaults.width[23];
  const char *text = "e+ e- > mu+ mu- $ z a";
  for (int side = -1; side <= 1; side += 2) {
    assert_int_equal(count_channels_left(text, mass + side * 14.9 * width, -1), 1);
    assert_int_equal(count_channels_left(text, mass + side * 15.1 * width, -1), 2);
    assert_int_equal(count_channels_left(text, mass + side * 3 * width, 2), 2);
  }
  assert_int_equal(count_channels_left(text, 1, 100), 1);
  assert_int_equal(count_channels_left(text, mass, 0), 2);
  assert_int_equal(count_channels_left("e+ e- > mu+ mu- $ h", mass, -1), 2);
}

/* madevent's tables for a polarised process have the flows and channels of the plain one. */
static void what_chirality_forbids_is_zero_and_keeps_its_tables(void **state) {
  (void)state;
  static const struct {
    const char *text, *plain;
    bool is_zero;
  } rows[] = {{"e+{R} e-{R} > mu+ mu-", "e+ e- > mu+ mu-", true},
              {"u{R} d~ > w+ g g", "u d~ > w+ g g", true},
              {"u{L} u~{L} > g g g", "u u~ > g g g", true},
              {"u d~ > w+ g, w+ > e+{L} ve", "u d~ > w+ g, w+ > e+ ve", true},
              {"u{R} d > d u z z QED^2==8 / a z h", "u d > d u z z QED^2==8 / a z h", true},
              {"e+{L} e-{R} > w+ w-", "e+ e- > w+ w-", false},
              {"u{R} d > u d g g g QED=2", "u d > u d g g g QED=2", false}};
  for (size_t k = 0; k < COUNT(rows); k++) {
    fpe_me_options options = {.channels = true};
    fpe_me_process *plain = plan(rows[k].plain, options, NULL);
    options.numbering = fpe_me_process_info(plain)->numbering;
    options.numbering.helicities = NULL;
    fpe_me_process *own = plan(rows[k].text, (fpe_me_options){0}, NULL),
                   *process = plan(rows[k].text, options, NULL);
    const fpe_me_numbering *tables = &fpe_me_process_info(process)->numbering,
                           *unasked = &fpe_me_process_info(own)->numbering;
    if (rows[k].is_zero) {
      assert_int_equal(unasked->flow_count, tables->flow_count);
      assert_memory_equal(unasked->flows, tables->flows,
                          tables->flow_count * fpe_me_process_info(own)->legs * sizeof(int32_t[2]));
    }
    sample events = events_of(process);
    double sum = 0, *shares = calloc(tables->channel_count, sizeof *shares), value;
    int32_t helicity, flow;
    uint8_t status;
    const fpe_me_batch batch = {.count = 1,
                                .momenta = events.momenta,
                                .helicity_random = &(double){0.9},
                                .flow_random = &(double){0.9},
                                .values = &value,
                                .helicities = &helicity,
                                .flows = &flow,
                                .statuses = &status};
    const fpe_me_extras extras = {.shares = shares, .share_stride = 1};
    assert_int_equal(fpe_me_process_evaluate_with(process, &batch, &extras, NULL), FPE_ME_OK);
    for (size_t i = 0; i < tables->channel_count; i++)
      sum += shares[i];
    assert_close(rows[k].text, sum, 1, 1e-12);
    assert_int_equal(value == 0, rows[k].is_zero);
    assert_in_range(status, FPE_ME_EVENT_OK, FPE_ME_EVENT_RECOMPUTED);
    assert_in_range(helicity, 1, tables->helicity_count);
    assert_in_range(flow, 1, tables->flow_count);
    free(shares);
    sample_free(&events);
    fpe_me_process_destroy(own);
    fpe_me_process_destroy(process);
    fpe_me_process_destroy(plain);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(polarised_beams_are_the_oracles),
      cmocka_unit_test(helicities_are_chosen_by_their_sizes),
      cmocka_unit_test(an_interference_is_the_oracles),
      cmocka_unit_test(a_small_interference_keeps_its_digits),
      cmocka_unit_test(an_interference_has_the_channels_of_its_diagrams),
      cmocka_unit_test(an_interference_has_the_flows_of_both_its_sides),
      cmocka_unit_test(what_chirality_forbids_is_zero_and_keeps_its_tables),
      cmocka_unit_test(a_dollar_cuts_a_channel_near_its_pole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
