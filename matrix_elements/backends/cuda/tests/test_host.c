/* FPE_ME_CUDA against the stand-in driver: its launches, its copies and its failures. */
#include "matrix_elements/backends/batch.h"
#include "matrix_elements/backends/cuda/tests/compare.h"
#include "matrix_elements/backends/cuda/tests/stand_in.h"

static const char small[] = "e+ e- > mu+ mu-", large[] = "g g > t t~ g";
static const fpe_me_options in_double = {.device = FPE_ME_CUDA, .channels = true};
static const fpe_me_options in_float = {
    .device = FPE_ME_CUDA, .precision = FPE_ME_FLOAT, .channels = true};
static emulated_card usual_card;

static int nothing_is_left(void **state) {
  (void)state;
  const bool leaks = stand_in_objects() || stand_in.programs;
  stand_in = (stand_in_state){0};
  *stand_in_card() = usual_card;
  return leaks;
}

static void assert_says(const fpe_me_error *error, const char *words) {
  if (!strstr(error->message, words))
    fail_msg("'%s' is not in: %s", words, error->message);
}

static fpe_me_code create(const char *text, fpe_me_options options, fpe_me_process **process,
                          fpe_me_error *error) {
  fpe_me_model *model = model_with(NULL);
  fpe_me_code code = fpe_me_process_create(model, text, &options, process, error);
  fpe_me_model_destroy(model);
  return code;
}

/* Leaves the calls of one batch in the trace. */
static void batch_trace(const char *text, fpe_me_options options, size_t count) {
  fpe_me_process *process = plan(text, options, NULL);
  sample events = events_draw(process, count);
  *stand_in.trace = 0;
  evaluate(process, sample_full_batch(&events, 0, count));
  const size_t length = strlen(stand_in.trace);
  assert_matches_cpu(text, options, sample_full_batch(&events, 0, count));
  sample_free(&events);
  fpe_me_process_destroy(process);
  stand_in.trace[length] = 0;
}

static void three_chunks_are_in_flight_before_the_first_wait(void **state) {
  (void)state;
  batch_trace(small, in_double, 1);
  assert_string_equal(stand_in.trace, "HLDS");
  fpe_me_options threaded = in_double;
#ifdef _OPENMP
  threaded.threads = 2;
#endif
  batch_trace(small, threaded, 4001);
  assert_string_equal(stand_in.trace, "HLDHLDHLDSSS");
  batch_trace(large, in_float, 1); /* the second launch is the retry in double */
  assert_string_equal(stand_in.trace, "HLLDS");
}

static void a_batch_is_split_to_fit_the_card(void **state) {
  (void)state;
  stand_in_card()->memory_bytes = 9 << 15;
  batch_trace(small, in_double, 600);
  assert_string_equal(stand_in.trace, "HLDHLDHLDSHLDSHLDSSS");

  /* There is room for the workspaces of only some of the blocks. */
  *stand_in_card() = (emulated_card){80, 500, 4 << 10, 1 << 18};
  batch_trace(large, in_double, 101);

  stand_in_card()->memory_bytes = 4096;
  fpe_me_process *process;
  fpe_me_error error;
  assert_int_equal(create(large, in_double, &process, &error), FPE_ME_SYSTEM);
  assert_says(&error, "cuMemAlloc failed: out of memory");
}

static void the_device_decides_what_is_compiled(void **state) {
  (void)state;
  fpe_me_process *process;
  fpe_me_error error;
  stand_in_card()->architecture = 86;
  batch_trace(small, in_double, 1);
  assert_string_equal(stand_in.option, "--gpu-architecture=sm_86");
  stand_in_card()->architecture = 990;
  batch_trace(small, in_double, 1);
  assert_string_equal(stand_in.option, "--gpu-architecture=compute_90");
  stand_in_card()->architecture = 20;
  assert_int_equal(create(small, in_double, &process, &error), FPE_ME_UNSUPPORTED);
  assert_says(&error, "no libnvrtc for sm_20");

  stand_in.failing_call = stand_in.calls + 1;
  stand_in.failure = RESULT_NO_DEVICE;
  assert_int_equal(create(small, in_double, &process, &error), FPE_ME_UNSUPPORTED);
  assert_says(&error, "cuInit");
  assert_null(process);
}

/* ---- Batches on the device ---- */

typedef struct resident {
  fpe_me_batch host, device;
  cuda_stream stream;
} resident;

#define DRIVER(call) assert_int_equal(stand_in_driver()->call, RESULT_SUCCESS)
#define BYTES(array, items) (r->host.count * (items) * sizeof *r->host.array)

/* The copies are left waiting in the stream. */
static void resident_upload(resident *r, const fpe_me_process *process, fpe_me_batch host) {
  const size_t legs = (size_t)fpe_me_process_info(process)->legs;
  *r = (resident){host, {.count = host.count}, NULL};
  cuda_context context;
  cuda_pointer pointer;
  DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
  DRIVER(cuCtxPushCurrent(context));
  DRIVER(cuStreamCreate(&r->stream, STREAM_NON_BLOCKING));
#define ALLOCATE(array, items)                                                                     \
  if (host.array) {                                                                                \
    DRIVER(cuMemAlloc(&pointer, BYTES(array, items)));                                             \
    r->device.array = (void *)pointer;                                                             \
  }
#define UPLOAD(array, items)                                                                       \
  ALLOCATE(array, items)                                                                           \
  if (host.array)                                                                                  \
    DRIVER(cuMemcpyHtoDAsync(pointer, host.array, BYTES(array, items), r->stream));
  PLAIN_INPUTS(UPLOAD)
  PLAIN_OUTPUTS(ALLOCATE)
  DRIVER(cuCtxPopCurrent(&context));
}

static void resident_end(resident *r, bool downloads) {
  cuda_context context;
  DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
  DRIVER(cuCtxPushCurrent(context));
#define DOWNLOAD(array, items)                                                                     \
  if (downloads && r->host.array)                                                                  \
    DRIVER(cuMemcpyDtoHAsync(r->host.array, (cuda_pointer)r->device.array, BYTES(array, items),    \
                             r->stream));
#define FREE(array, items)                                                                         \
  if (r->host.array)                                                                               \
    DRIVER(cuMemFree((cuda_pointer)r->device.array));
  PLAIN_OUTPUTS(DOWNLOAD)
  DRIVER(cuStreamSynchronize(r->stream));
  PLAIN_INPUTS(FREE)
  PLAIN_OUTPUTS(FREE)
  DRIVER(cuStreamDestroy(r->stream));
  DRIVER(cuCtxPopCurrent(&context));
  DRIVER(cuDevicePrimaryCtxRelease(0));
  DRIVER(cuDevicePrimaryCtxRelease(0));
}

static fpe_me_code resident_evaluate(const fpe_me_process *process, fpe_me_batch host,
                                     fpe_me_error *error) {
  resident r;
  resident_upload(&r, process, host);
  fpe_me_code code = fpe_me_process_evaluate_resident(process, &r.device, r.stream, error);
  resident_end(&r, code == FPE_ME_OK);
  return code;
}

static void a_resident_batch_stays_on_the_device(void **state) {
  (void)state;
  fpe_me_process *process = plan(small, in_double, NULL);
  sample events = events_draw(process, 4001);
  fpe_me_batch batch = sample_full_batch(&events, 0, events.count);
  fpe_me_error error;
  *stand_in.trace = 0;
  assert_succeeds(resident_evaluate(process, batch, &error), &error);
  assert_string_equal(stand_in.trace, "LDLDLDSSS"); /* only the flags come back */
  assert_matches_cpu(small, in_double, batch);

  sample_event(&events, 3999)[0] = NAN;
  events.gs[17] = 1e4; /* past the range of a double */
  for (int has_statuses = 0; has_statuses < 2; has_statuses++) {
    batch.statuses = has_statuses ? events.statuses : NULL;
    assert_succeeds(resident_evaluate(process, batch, &error), &error);
    assert_matches_cpu(small, in_double, batch);
  }
  assert_int_equal(events.statuses[17], FPE_ME_EVENT_RECOMPUTED);
  assert_int_equal(events.statuses[3999], FPE_ME_EVENT_BAD_INPUT);
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void a_bad_resident_batch_is_refused(void **state) {
  (void)state;
  fpe_me_process *process = plan(large, in_float, NULL);
  sample events = events_draw(process, 5);
  const fpe_me_batch batch = sample_full_batch(&events, 0, events.count);
  fpe_me_error error;
  events.flow_random[4] = 1.5;
  assert_int_equal(resident_evaluate(process, batch, &error), FPE_ME_BAD_ARGUMENT);
  assert_says(&error, "event 5's random number for its colour flow");
  events.channels[2] = 1 << 30;
  assert_int_equal(resident_evaluate(process, batch, &error), FPE_ME_BAD_ARGUMENT);
  assert_says(&error, "event 3 has channel 1073741824");

  *stand_in.trace = 0;
  assert_int_equal(fpe_me_process_evaluate_resident(process, &batch, NULL, &error),
                   FPE_ME_BAD_ARGUMENT);
  assert_says(&error, "momenta are not an aligned array in the GPU's memory");
  assert_string_equal(stand_in.trace, "");
  fpe_me_process_destroy(process);

  process = plan(large, (fpe_me_options){0}, NULL);
  assert_int_equal(fpe_me_process_evaluate_resident(process, &batch, NULL, &error),
                   FPE_ME_BAD_ARGUMENT);
  assert_says(&error, "FPE_ME_CUDA");
  sample_free(&events);
  fpe_me_process_destroy(process);
}

/* ---- Failures ---- */

static bool has_named_failure(fpe_me_code code, const fpe_me_error *error) {
  if (!stand_in.failed) {
    assert_succeeds(code, error);
    return false;
  }
  assert_int_equal(code, FPE_ME_SYSTEM);
  assert_says(error, stand_in.failed);
  return true;
}

/* A process's whole life, with every kind of allocation and copy. Returns whether a call failed. */
static bool life_run(size_t failing_call) {
  stand_in = (stand_in_state){.failing_call = failing_call, .failure = RESULT_OUT_OF_MEMORY};
  fpe_me_process *process;
  fpe_me_error error;
  if (has_named_failure(create(large, in_float, &process, &error), &error))
    return true;
  sample events = events_draw(process, 3);
  sample_event(&events, 0)[0] = -1;
  const fpe_me_batch batch = sample_full_batch(&events, 0, events.count);
  if (has_named_failure(fpe_me_process_evaluate(process, &batch, &error), &error) ||
      has_named_failure(resident_evaluate(process, batch, &error), &error)) {
    evaluate(process, batch); /* the process is as good as before */
    assert_matches_cpu(large, in_float, batch);
  }
  sample_free(&events);
  const size_t push = stand_in.calls + 1;
  stand_in.failing_call += failing_call == push; /* without its context nothing can be freed */
  fpe_me_process_destroy(process);
  return stand_in.failed;
}

static void each_call_may_fail(void **state) {
  (void)state;
  *stand_in_card() = (emulated_card){80, 1, 2 << 10, 1 << 20};
  size_t call = 1;
  for (; life_run(call); call++)
    if (stand_in_objects() || stand_in.programs)
      fail_msg("a leak after call %zu, %s, failed", call, stand_in.failed);
  printf("each of %zu calls failed once\n", call - 1);
  assert_int_equal(stand_in.calls, call - 1);
}

/* ---- Bad kernels ---- */

static void barrier_remove(char *source) {
  char *last = strstr(strstr(source, "KERNEL_ENTRY(BLOCK_THREADS"), "__syncthreads()");
  memset(last, ' ', strlen("__syncthreads()"));
}

static void a_missing_barrier_is_found(void **state) {
  (void)state;
  stand_in.before_compile = barrier_remove;
  fpe_me_process *process = plan(large, in_double, NULL);
  sample events = events_draw(process, 1);
  const fpe_me_batch batch = sample_batch(&events, 0, 1);
  fpe_me_error error;
  assert_int_equal(fpe_me_process_evaluate(process, &batch, &error), FPE_ME_SYSTEM);
  assert_says(&error, "matrix_elements/backends/cuda/device/");
  sample_free(&events);
  fpe_me_process_destroy(process);
}

static void states_inflate(gpu_arguments *arguments) {
  arguments->limits.wave_scale = 1e200;
}

static void replay_count(const fpe_me_replay *replay, void *context) {
  assert_true(replay->was_not_finite && replay->is_clean);
  assert_int_equal(replay->event, ++*(size_t *)context);
}

static void a_nan_of_the_device_alone_is_replaced(void **state) {
  (void)state;
  stand_in.before_launch = states_inflate;
  const char *const texts[] = {small, large};
  for (size_t i = 0; i < COUNT(texts); i++) {
    size_t replays = 0;
    fpe_me_options options = i ? in_float : in_double;
    options.on_replay = replay_count;
    options.replay_context = &replays;
    fpe_me_process *process = plan(texts[i], options, NULL);
    sample events = events_draw(process, 3);
    fpe_me_batch batch = sample_full_batch(&events, 0, events.count);
    evaluate(process, batch);
    assert_int_equal(replays, 3);
    assert_memory_equal(events.statuses, "\1\1\1", 3);
    batch.statuses = NULL;
    assert_matches_cpu(texts[i], options, batch);
    sample_free(&events);
    fpe_me_process_destroy(process);
  }
}

int main(void) {
  usual_card = *stand_in_card();
  setenv("FPE_ME_CACHE", "/dev/null/none", true); /* so that every process reaches NVRTC */
#define TEST(name) cmocka_unit_test_teardown(name, nothing_is_left)
  const struct CMUnitTest tests[] = {TEST(three_chunks_are_in_flight_before_the_first_wait),
                                     TEST(a_batch_is_split_to_fit_the_card),

                                     TEST(the_device_decides_what_is_compiled),
                                     TEST(a_resident_batch_stays_on_the_device),
                                     TEST(a_bad_resident_batch_is_refused),
                                     TEST(each_call_may_fail),
                                     TEST(a_missing_barrier_is_found),
                                     TEST(a_nan_of_the_device_alone_is_replaced)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
