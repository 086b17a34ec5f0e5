/* The kernels on the emulated device, against the CPU. */
#include "matrix_elements/backends/cuda/emulator/emulator.h"
#include "matrix_elements/backends/cuda/staging.h"
#include "matrix_elements/backends/cuda/tests/compare.h"

#include <pthread.h>

static emulated_card usual_card;

static int card_restore(void **state) {
  (void)state;
  emulated_limits = usual_card;
  return emulated_objects() != 0;
}

static fpe_me_options on_device(fpe_me_precision precision) {
  return (fpe_me_options){.device = FPE_ME_CUDA_EMULATED, .precision = precision, .channels = true};
}

/* `kernel` is words that the description of the device must have. */
static void process_compare(const char *text, fpe_me_options options, size_t count,
                            const char *kernel) {
  fpe_me_process *process = plan(text, options, NULL);
  if (!strstr(fpe_me_process_info(process)->gpu, kernel))
    fail_msg("%s: %s", text, fpe_me_process_info(process)->gpu);
  sample events = events_draw(process, count);
  fpe_me_batch batch = sample_full_batch(&events, 0, count);
  evaluate(process, batch);
  assert_matches_cpu(text, options, batch);
  assert_true(fpe_me_process_kernel_seconds(process) > 0);
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void small_processes_match_in_straight_kernels(void **state) {
  (void)state;
  for (fpe_me_precision precision = FPE_ME_DOUBLE; precision <= FPE_ME_FLOAT; precision++)
    process_compare("g g > t t~", on_device(precision), 131, "straight");
  const char *const others[] = {"e+ e- > mu+ mu-", "u u~ > z", "t > b e+ ve", "e+ e- > w+ w-"};
  for (size_t i = 0; i < COUNT(others); i++)
    process_compare(others[i], on_device(FPE_ME_DOUBLE), 1 + 1000 * (i == 0), "straight");
}

/* Between them they have every operation, and more than one group of events for each block. Each
 * has a kernel of its own to compile, so the lower precisions take turns. */
static void large_processes_match_in_the_tiled_kernel(void **state) {
  (void)state;
  const struct {
    const char *text;
    size_t count;
  } cases[] = {
      {"g g > t t~ g", 67},           {"g g > t t~ g g", 13},      {"g g > t t~ g g g", 3},
      {"u u~ > t t~ u u~", 17},       {"g g > g g g g", 3},        {"e+ e- > w+ w- z", 17},
      {"w+ w- > z z h", 3},           {"g g > b b~ h h QED=2", 5}, {"u d~ > e+ ve a g g", 5},
      {"u u~ > d d~ s s~ QED<=4", 3}, {"z z > h h h h", 4}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    const fpe_me_precision lower = i % 2 ? FPE_ME_MIXED : FPE_ME_FLOAT;
    process_compare(cases[i].text, on_device(FPE_ME_DOUBLE), cases[i].count, "tiled");
    process_compare(cases[i].text, on_device(lower), cases[i].count, "tiled");
  }
  fpe_me_options options = on_device(FPE_ME_DOUBLE);
  options.colours = 7;
  process_compare("g g > t t~ g g", options, 3, "tiled");
}

/* An H100's, a T4's, and one in which next to nothing fits. */
static void any_size_of_shared_memory_will_do(void **state) {
  (void)state;
  const int sizes[] = {228 << 10, 64 << 10, 2 << 10};
  for (size_t i = 0; i < COUNT(sizes); i++) {
    emulated_limits.shared_bytes = sizes[i];
    process_compare("g g > t t~ g", on_device(FPE_ME_FLOAT), 35, "tiled");
    process_compare("g g > t t~ g g", on_device(FPE_ME_MIXED), 5, "tiled");
  }
}

static void every_array_but_two_is_optional(void **state) {
  (void)state;
  const char *const texts[] = {"g g > t t~", "g g > t t~ g"};
  for (size_t i = 0; i < COUNT(texts); i++) {
    fpe_me_process *process = plan(texts[i], on_device(FPE_ME_DOUBLE), NULL);
    sample events = events_draw(process, 7);
    const int32_t flow_channels[] = {0, 1, 2, 3, 0, 3, 2};
    for (unsigned has = 0; has < 1U << 6; has += 3) {
      fpe_me_batch batch = sample_full_batch(&events, 0, events.count);
      batch.gs = has & 1 ? batch.gs : NULL;
      batch.channels = has & 2 ? batch.channels : NULL;
      batch.flow_channels = has & 4 ? flow_channels : NULL;
      batch.helicities = has & 8 ? batch.helicities : NULL;
      batch.flows = has & 16 ? batch.flows : NULL;
      batch.statuses = has & 32 ? batch.statuses : NULL;
      evaluate(process, batch);
      assert_matches_cpu(texts[i], on_device(FPE_ME_DOUBLE), batch);
    }
    evaluate(process, (fpe_me_batch){0});
    sample_free(&events);
    fpe_me_process_destroy(process);
  }
}

static void choices_hold_at_the_ends_and_without_allowed_flows(void **state) {
  (void)state;
  fpe_me_process *plain = plan("g g > t t~", (fpe_me_options){.channels = true}, NULL);
  fpe_me_options options = on_device(FPE_ME_DOUBLE);
  options.numbering = fpe_me_process_info(plain)->numbering;
  options.numbering.allowed_flows = (const uint8_t[]){0, 0, 1, 0, 0, 1};
  fpe_me_process *process = plan("g g > t t~", options, NULL);
  sample events = events_draw(process, 18);
  for (size_t i = 0; i < events.count; i++) {
    events.channels[i] = 1 + (int32_t)i % 3;
    if (i < 12)
      events.helicity_random[i] = events.flow_random[i] = (double)(i % 2);
  }
  evaluate(process, sample_full_batch(&events, 0, events.count));
  assert_matches_cpu("g g > t t~", options, sample_full_batch(&events, 0, events.count));
  sample_free(&events);
  fpe_me_process_destroy(process);
  fpe_me_process_destroy(plain);
}

typedef struct told {
  size_t count;
  fpe_me_replay replays[8];
} told;

static void replay_keep(const fpe_me_replay *replay, void *context) {
  told *t = context;
  assert_true(t->count < COUNT(t->replays));
  t->replays[t->count++] = *replay;
}

static void event_scale(sample *events, size_t index, double factor) {
  for (size_t i = 0; i < events->event_size; i++)
    sample_event(events, index)[i] *= factor;
}

/* Events 1 and 2 need a double and a long double. Events 3 to 6 are the bad ones. */
static void hard_events_are_quiet_and_bad_ones_are_told(void **state) {
  (void)state;
  const char *const texts[] = {"g g > t t~", "g g > t t~ g"};
  for (size_t i = 0; i < COUNT(texts); i++) {
    told t = {0};
    fpe_me_options options = on_device(FPE_ME_FLOAT);
    options.on_replay = replay_keep;
    options.replay_context = &t;
    fpe_me_process *process = plan(texts[i], options, NULL);
    sample events = events_draw(process, 9);
    evaluate(process, sample_full_batch(&events, 0, events.count));
    events.gs[1] = 100;
    event_scale(&events, 2, 0x1p35);
    event_scale(&events, 3, 0);
    sample_event(&events, 4)[5] = fpe_from_bits(0x7ff0000000000001); /* a signalling NaN */
    sample_event(&events, 5)[8] = -1;
    events.gs[6] = INFINITY;
    evaluate(process, sample_full_batch(&events, 0, events.count));
    assert_matches_cpu(texts[i], options, sample_full_batch(&events, 0, events.count));
    assert_memory_equal(events.statuses, "\0\1\1\2\3\3\3\0\0", events.count);
    assert_int_equal(t.count, 4);
    for (size_t k = 0; k < t.count; k++) {
      assert_int_equal(t.replays[k].event, events.count + 4 + k);
      assert_int_equal(t.replays[k].status, events.statuses[3 + k]);
      assert_ptr_equal(t.replays[k].momenta, sample_event(&events, 3 + k));
      assert_true(t.replays[k].is_clean && !t.replays[k].was_not_finite);
    }
    sample_free(&events);
    fpe_me_process_destroy(process);
  }
}

typedef struct worker {
  const fpe_me_process *process;
  fpe_me_batch batch;
  fpe_me_code code;
} worker;

static void *worker_run(void *argument) {
  worker *w = argument;
  w->code = fpe_me_process_evaluate(w->process, &w->batch, NULL);
  return NULL;
}

static void threads_share_processes_and_the_device(void **state) {
  (void)state;
  enum { THREADS = 4, EACH = 9 };
  const fpe_me_options options = on_device(FPE_ME_DOUBLE);
  fpe_me_process *processes[] = {plan("g g > t t~ g", options, NULL),
                                 plan("g g > t t~ g", options, NULL)};
  sample events = events_draw(*processes, (size_t)THREADS * EACH);
  worker workers[THREADS];
  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++) {
    workers[i] = (worker){processes[i % 2], sample_full_batch(&events, i * EACH, EACH), FPE_ME_OK};
    assert_int_equal(pthread_create(&threads[i], NULL, worker_run, &workers[i]), 0);
  }
  for (size_t i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(workers[i].code, FPE_ME_OK);
  }
  assert_matches_cpu("g g > t t~ g", options, sample_full_batch(&events, 0, events.count));
  sample_free(&events);
  fpe_me_process_destroy(processes[0]);
  fpe_me_process_destroy(processes[1]);
}

static void threads_stage_rows_with_gaps_and_leave_the_gaps(void **state) {
  (void)state;
  enum { EVENTS = 2500, STRIDE = 2600, ROWS = 8 };
  static double spread[ROWS][STRIDE], packed[ROWS][EVENTS], back[ROWS][STRIDE];
  for (size_t row = 0; row < ROWS; row++)
    for (size_t i = 0; i < STRIDE; i++)
      spread[row][i] = i < EVENTS ? (double)(1 + row * STRIDE + i) : 0;
  const staging s = {.legs = ROWS / 4, .channels = ROWS, .threads = 2};
  const event_batch caller = {EVENTS, .momenta = *spread, .momentum_stride = STRIDE,
                              .shares = *back, .share_stride = STRIDE};
  const event_batch pinned = {EVENTS, .momenta = *packed, .momentum_stride = EVENTS,
                              .shares = *packed, .share_stride = EVENTS};
  staging_copy(&s, STAGED_INPUTS, &pinned, &caller);
  staging_copy(&s, STAGED_OUTPUTS, &caller, &pinned);
  assert_memory_equal(back, spread, sizeof spread);
  assert_int_equal(staging_default_threads(4 << 20), 1);
  assert_in_range(staging_default_threads(1 << 30), 1, 4);
}

int main(void) {
  usual_card = emulated_limits;
#define TEST(name) cmocka_unit_test_teardown(name, card_restore)
  const struct CMUnitTest tests[] = {TEST(small_processes_match_in_straight_kernels),
                                     TEST(large_processes_match_in_the_tiled_kernel),
                                     TEST(any_size_of_shared_memory_will_do),
                                     TEST(every_array_but_two_is_optional),
                                     TEST(choices_hold_at_the_ends_and_without_allowed_flows),
                                     TEST(hard_events_are_quiet_and_bad_ones_are_told),
                                     TEST(threads_stage_rows_with_gaps_and_leave_the_gaps),
                                     TEST(threads_share_processes_and_the_device)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
