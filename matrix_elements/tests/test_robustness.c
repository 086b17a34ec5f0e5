/* No exception for any input, a status for every event, and no event that disturbs another. */
#include <float.h>
#include <pthread.h>

#include "matrix_elements/hosts/option_words.h"
#include "matrix_elements/kinematics/extreme.h"
#include "matrix_elements/tests/support.h"

static const char *const texts[] = {"e+ e- > mu+ mu-", "g g > t t~",     "g u > t t~ u",
                                    "g g > t t~ g g",  "g g > g g g",    "e+ e- > w+ w- z",
                                    "z z > h h h",     "u d~ > e+ ve a", "u u > u u g QED<=3",
                                    "g g > b b~ h",    "t > b e+ ve",    "u u~ > z"};

typedef void variant_test(const char *label, const fpe_me_process *process);

static void variants_test(const char *text, const oracle_parameters *parameters,
                          variant_test *test) {
  for (fpe_me_precision precision = FPE_ME_DOUBLE; precision <= FPE_ME_EXTENDED; precision++)
    FOR_EACH_ISA(isa) {
      if (precision == FPE_ME_EXTENDED && isa != FPE_ME_ISA_SCALAR)
        continue;
      char label[96];
      snprintf(label, sizeof label, "%s, %s, %s", text, isa_names[isa], precision_names[precision]);
      fpe_me_process *process = plan(
          text, (fpe_me_options){.precision = precision, .isa = isa, .channels = true}, parameters);
      test(label, process);
      fpe_me_process_destroy(process);
    }
}

static sample sample_for(const fpe_me_process *process, size_t count) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample events = sample_create(info, count);
  sample_draw(&events, &(fpe_me_random){count}, info, 3);
  return events;
}

static void results_check(const char *label, const fpe_me_process *process, const sample *events) {
  const fpe_me_numbering *tables = &fpe_me_process_info(process)->numbering;
  for (size_t i = 0; i < events->count; i++) {
    double value = events->values[i];
    bool flagged = events->statuses[i] >= FPE_ME_EVENT_SINGULAR;
    if (flagged ? !fpe_isnan(value) : !fpe_isfinite(value) || value < 0)
      fail_msg("%s, event %zu: %g with status %d", label, i, value, events->statuses[i]);
    assert_in_range(events->statuses[i], FPE_ME_EVENT_OK, FPE_ME_EVENT_BAD_INPUT);
    assert_in_range(events->helicities[i], 1, tables->helicity_count);
    assert_in_range(events->flows[i], 1, tables->flow_count);
  }
}

static void extremes_test(const char *label, const fpe_me_process *process) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample events = sample_for(process, info->flops > 1e5 ? 95 : 901);
  static fpe_me_random random = {1};
  for (size_t i = 0; i < events.count; i++)
    extreme_draw(&random, info, (extreme_kind)(i % EXTREME_KIND_COUNT), sample_event(&events, i));
  evaluate(process, sample_batch(&events, 0, events.count));
  evaluate(process, sample_full_batch(&events, 0, events.count));
  results_check(label, process, &events);
  for (size_t i = 0; i < events.count; i++) {
    assert_int_not_equal(events.statuses[i], FPE_ME_EVENT_BAD_INPUT);
    if (i % EXTREME_KIND_COUNT == EXTREME_ORDINARY && events.statuses[i] >= FPE_ME_EVENT_SINGULAR)
      fail_msg("%s: an ordinary event of %g GeV is flagged", label, *sample_event(&events, i));
  }
  sample_free(&events);
}

static void no_finite_event_raises_an_exception(void **state) {
  (void)state;
  for (size_t i = 0; i < COUNT(texts); i++)
    variants_test(texts[i], NULL, extremes_test);
  oracle_parameters stable = oracle_defaults;
  memset(stable.width, 0, sizeof stable.width);
  variants_test("u u~ > t t~ g QED<=2", &stable, extremes_test);
}

static void odd_scalars_test(const char *label, const fpe_me_process *process) {
  const double odd[] = {0, -1, 1, DBL_TRUE_MIN, 1e-200, 1e-30, 1e30, 1e200, DBL_MAX, -DBL_MAX};
  sample events = sample_for(process, 3 * COUNT(odd));
  for (size_t i = 0; i < COUNT(odd); i++) {
    events.gs[3 * i] = odd[i];
    events.helicity_random[3 * i + 1] = events.flow_random[3 * i + 2] = fmin(fabs(odd[i]), 1);
  }
  evaluate(process, sample_full_batch(&events, 0, events.count));
  results_check(label, process, &events);
  sample_free(&events);
}

static void no_coupling_or_random_number_raises_one(void **state) {
  (void)state;
  variants_test("g g > t t~ g", NULL, odd_scalars_test);
  variants_test("u u~ > d d~ QED<=2", NULL, odd_scalars_test);
}

static void assert_same_event(const sample *a, const sample *b, size_t i) {
  assert_memory_equal(&a->values[i], &b->values[i], sizeof(double));
  assert_int_equal(a->statuses[i], b->statuses[i]);
  assert_int_equal(a->helicities[i], b->helicities[i]);
  assert_int_equal(a->flows[i], b->flows[i]);
}

/* In g g > g g g. The last two kinds put a gluon exactly along a beam, and take all its energy. */
static fpe_me_status event_spoil(sample *events, size_t index, size_t kind) {
  const double quiet = fpe_from_bits(0x7ff8ULL << 48), signalling = fpe_from_bits(0x7ff4ULL << 48);
  const double bad[] = {quiet, signalling, fpe_from_bits(0x7ff0ULL << 48), -5};
  const double singular[2][20] = {{8, 0, 0, 8, 8, 0, 0, -8, 6, 0, 0, 6, 5, 4, 0, -3, 5, -4, 0, -3},
                                  {5, 0, 0, 5, 5, 0, 0, -5, 0, 0, 0, 0, 5, 4, 0, -3, 5, -4, 0, 3}};
  if (kind < 4)
    memcpy(sample_event(events, index) + (kind < 3 ? 5 * kind + 3 : 8), &bad[kind], sizeof(double));
  else if (kind < 6)
    memcpy(&events->gs[index], &bad[kind - 3], sizeof(double));
  else
    memcpy(sample_event(events, index), singular[kind - 6], sizeof singular[0]);
  return kind < 6 ? FPE_ME_EVENT_BAD_INPUT : FPE_ME_EVENT_SINGULAR;
}

static void neighbours_test(const char *label, const fpe_me_process *process) {
  sample clean = sample_for(process, 37);
  evaluate(process, sample_full_batch(&clean, 0, clean.count));
  for (size_t kind = 0; kind < 8; kind++) {
    sample spoilt = sample_for(process, clean.count);
    size_t index = 5 * kind + 1;
    fpe_me_status status = event_spoil(&spoilt, index, kind);
    evaluate(process, sample_full_batch(&spoilt, 0, spoilt.count));
    results_check(label, process, &spoilt);
    if (spoilt.statuses[index] != status)
      fail_msg("%s: kind %zu has status %d", label, kind, spoilt.statuses[index]);
    for (size_t i = 0; i < clean.count; i++)
      if (i != index)
        assert_same_event(&spoilt, &clean, i);
    sample_free(&spoilt);
  }
  sample_free(&clean);
}

static void a_flagged_event_leaves_its_neighbours_alone(void **state) {
  (void)state;
  variants_test("g g > g g g", NULL, neighbours_test);
}

/* A batch of one or two events may add its terms up in another way. */
static void batch_sizes_test(const char *label, const fpe_me_process *process) {
  const fpe_me_info *info = fpe_me_process_info(process);
  sample whole = sample_for(process, 300), pieces = sample_for(process, 300);
  evaluate(process, sample_full_batch(&whole, 0, whole.count));
  for (size_t first = 0, size = 0; first < pieces.count; first += size++) {
    evaluate(process, sample_full_batch(&pieces, first, size));
    for (size_t i = first; i < first + size; i++) {
      if (size > 2)
        assert_same_event(&pieces, &whole, i);
      assert_close(label, pieces.values[i], whole.values[i],
                   info->precision == FPE_ME_DOUBLE ? 1e-13 : 1e-3);
      assert_int_equal(pieces.helicities[i], whole.helicities[i]);
      assert_int_equal(pieces.flows[i], whole.flows[i]);
    }
  }
  sample_free(&whole);
  sample_free(&pieces);
}

static void the_size_of_a_batch_changes_nothing(void **state) {
  (void)state;
  const char *const each[] = {"g u > t t~ u", "g g > t t~ g g", "g g > g g g", "u u~ > w+ w- g",
                              "e+ e- > mu+ mu- u u~"};
  for (size_t i = 0; i < COUNT(each); i++)
    variants_test(each[i], NULL, batch_sizes_test);
}

/* A value goes as E^(8 - 2 legs), so a float cannot hold these. */
static void range_test(const char *label, const fpe_me_process *process) {
  const fpe_me_info *info = fpe_me_process_info(process);
  double momenta[24], unscaled = 0;
  for (int step = 0; step < 5; step++) {
    double energy = ldexp(1, (const int[]){0, -70, -40, 40, 70}[step]), value;
    uint8_t status;
    fpe_me_rambo(&(fpe_me_random){5}, info, energy, momenta);
    evaluate(process, (fpe_me_batch){1, momenta, .values = &value, .statuses = &status});
    assert_in_range(status, FPE_ME_EVENT_OK, FPE_ME_EVENT_RECOMPUTED);
    unscaled = step ? unscaled : value;
    assert_close(label, value * pow(energy, 4), unscaled,
                 info->precision == FPE_ME_DOUBLE ? 1e-12 : 1e-3);
  }
}

static void a_value_out_of_range_is_recomputed(void **state) {
  (void)state;
  variants_test("u u~ > d d~ g g", NULL, range_test);
}

typedef struct worker {
  const fpe_me_model *model;
  const fpe_me_process *process;
  sample events;
  fpe_me_code code;
} worker;

/* Plans the process too, from the shared model, and evaluates both in turn. */
static void *worker_run(void *argument) {
  worker *self = argument;
  fpe_me_process *own = NULL;
  self->code = fpe_me_process_create(self->model, "g g > t t~ g",
                                     &(fpe_me_options){.channels = true}, &own, NULL);
  for (size_t first = 0; !self->code && first < self->events.count; first += 50) {
    fpe_me_batch batch = sample_full_batch(&self->events, first, 50);
    self->code = fpe_me_process_evaluate(first % 500 ? self->process : own, &batch, NULL);
  }
  fpe_me_process_destroy(own);
  return NULL;
}

static void threads_change_nothing(void **state) {
  (void)state;
  enum { WORKERS = 4, EVENTS = 10000 };
  fpe_me_model *model = model_with(NULL);
  fpe_me_process *process = plan("g g > t t~ g", (fpe_me_options){.channels = true}, NULL);
  fpe_me_process *parallel =
      plan("g g > t t~ g", (fpe_me_options){.channels = true, .threads = 3}, NULL);
  sample expected = sample_for(process, EVENTS);
  evaluate(process, sample_full_batch(&expected, 0, EVENTS));
  worker workers[WORKERS];
  pthread_t threads[WORKERS];
  for (int i = 0; i < WORKERS; i++)
    workers[i] = (worker){model, i ? process : parallel, sample_for(process, EVENTS), FPE_ME_OK};
  for (int i = 0; i < WORKERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, worker_run, &workers[i]), 0);
  for (int i = 0; i < WORKERS; i++)
    pthread_join(threads[i], NULL);
  evaluate(parallel, sample_full_batch(&workers[0].events, 0, EVENTS / 2));
  for (int i = 0; i < WORKERS; i++) {
    assert_int_equal(workers[i].code, FPE_ME_OK);
    for (size_t event = 0; event < EVENTS; event++)
      assert_same_event(&workers[i].events, &expected, event);
    sample_free(&workers[i].events);
  }
  sample_free(&expected);
  fpe_me_process_destroy(parallel);
  fpe_me_process_destroy(process);
  fpe_me_model_destroy(model);
}

static void flows_fall_back_where_none_is_allowed(void **state) {
  (void)state;
  fpe_me_process *usual = plan("g g > t t~ g", (fpe_me_options){.channels = true}, NULL);
  fpe_me_options options = {.channels = true, .numbering = fpe_me_process_info(usual)->numbering};
  const uint8_t none[15 * 6] = {0};
  options.numbering.allowed_flows = none;
  fpe_me_process *barren = plan("g g > t t~ g", options, NULL);
  sample expected = sample_for(usual, 100), got = sample_for(barren, 100);
  fpe_me_batch among_all = sample_full_batch(&expected, 0, 100);
  among_all.channels = NULL;
  evaluate(usual, among_all);
  evaluate(barren, sample_full_batch(&got, 0, 100));
  assert_memory_equal(got.flows, expected.flows, 100 * sizeof *got.flows);
  sample_free(&expected);
  sample_free(&got);
  fpe_me_process_destroy(barren);
  fpe_me_process_destroy(usual);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_finite_event_raises_an_exception),
      cmocka_unit_test(no_coupling_or_random_number_raises_one),
      cmocka_unit_test(a_flagged_event_leaves_its_neighbours_alone),
      cmocka_unit_test(the_size_of_a_batch_changes_nothing),
      cmocka_unit_test(a_value_out_of_range_is_recomputed),
      cmocka_unit_test(threads_change_nothing),
      cmocka_unit_test(flows_fall_back_where_none_is_allowed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
