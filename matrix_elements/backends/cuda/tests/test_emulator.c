/* The emulated device finds the mistakes that it is there to find. */
#include "matrix_elements/backends/cuda/emulator/emulator.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { BLOCKS = 2, THREADS = 64, BYTES = sizeof(int) * BLOCKS * THREADS };

typedef struct arguments {
  cuda_pointer out;
  int mistake;
} arguments;

/* Without a mistake, it reverses each block's thread numbers through shared memory. */
static const char source[] =
    "#line 1 \"reverse.cu\"\n"
    "typedef struct { int *out; int mistake; } gpu_arguments;\n"
    "KERNEL_ENTRY(64, 1) { SHARED_MEMORY(bytes);\n"
    "  int *shared = (int *)bytes, i = threadIdx.x, mistake = arguments.mistake;\n"
    "  if (mistake != 1 || i) WRITE(shared[i + (mistake == 2)]) = i;\n"
    "  if (mistake == 3 && i == 5) return;\n"
    "  if (mistake == 4) { __syncthreads(); WRITE(shared[i]) = i; } else __syncthreads();\n"
    "  int x = READ(*(int *)(bytes + 4 * (63 - i) - (mistake == 5 && i == 7)));\n"
    "  if (mistake == 6 && i == 0) WRITE(shared[1]) = x;\n"
    "  WRITE(arguments.out[i + (mistake == 7 ? 0 : 64 * blockIdx.x) + (mistake == 8)]) = x;\n"
    "}\n";

static const cuda_driver *const d = &emulated_driver;
static cuda_context context;
static cuda_module module;
static cuda_function function;
static cuda_stream streams[2];
static cuda_event event;
static cuda_pointer memory;

#define SUCCEEDS(call) assert_int_equal(d->call, RESULT_SUCCESS)

static void assert_fault(cuda_result result, const char *words) {
  const char *description;
  assert_int_not_equal(result, RESULT_SUCCESS);
  d->cuGetErrorString(result, &description);
  if (!strstr(description, words))
    fail_msg("'%s' is not in: %s", words, description);
}

static int device_open(void **state) {
  (void)state;
  image code;
  fpe_me_error error;
  if (emulated_compiler.compile(source, (compile_target){0}, &code, &error))
    fail_msg("%s", error.message);
  SUCCEEDS(cuInit(0));
  SUCCEEDS(cuDevicePrimaryCtxRetain(&context, 0));
  assert_fault(d->cuMemAlloc(&memory, BYTES), "no current context");
  SUCCEEDS(cuCtxPushCurrent(context));
  SUCCEEDS(cuModuleLoadData(&module, code.bytes));
  SUCCEEDS(cuModuleGetFunction(&function, module, "evaluate"));
  SUCCEEDS(cuStreamCreate(&streams[0], STREAM_NON_BLOCKING));
  SUCCEEDS(cuStreamCreate(&streams[1], STREAM_NON_BLOCKING));
  SUCCEEDS(cuEventCreate(&event, 0));
  SUCCEEDS(cuMemAlloc(&memory, BYTES));
  free(code.bytes);
  return 0;
}

static cuda_result launch(int mistake, unsigned threads, unsigned shared, cuda_stream stream) {
  return d->cuLaunchKernel(function, BLOCKS, 1, 1, threads, 1, 1, shared, stream,
                           (void *[]){&(arguments){memory, mistake}}, NULL);
}

static cuda_result run(int mistake) {
  assert_int_equal(launch(mistake, THREADS, THREADS * sizeof(int), streams[0]), RESULT_SUCCESS);
  return d->cuStreamSynchronize(streams[0]);
}

static void work_waits_in_its_stream(void **state) {
  (void)state;
  int out[BLOCKS * THREADS] = {0};
  assert_int_equal(launch(0, THREADS, THREADS * sizeof(int), streams[0]), RESULT_SUCCESS);
  SUCCEEDS(cuEventRecord(event, streams[0]));
  assert_fault(launch(0, THREADS, THREADS * sizeof(int), streams[1]), "nothing orders");
  assert_fault(d->cuEventElapsedTime(&(float){0}, event, event), "not been reached");
  assert_fault(d->cuModuleUnload(module), "not finished");
  SUCCEEDS(cuMemcpyDtoHAsync(out, memory, BYTES, streams[1]));
  assert_fault(d->cuStreamSynchronize(streams[1]), "nothing has written there");

  SUCCEEDS(cuStreamWaitEvent(streams[1], event, 0));
  SUCCEEDS(cuMemcpyDtoHAsync(out, memory, BYTES, streams[1]));
  assert_fault(d->cuMemFree(memory), "not finished");
  assert_int_equal(out[0], 0);
  SUCCEEDS(cuStreamSynchronize(streams[1]));
  for (int i = 0; i < BLOCKS * THREADS; i++)
    assert_int_equal(out[i], THREADS - 1 - i % THREADS);
}

/* The order of threads changes from run to run, and no fault may depend on it. */
static void each_mistake_of_a_kernel_is_named(void **state) {
  (void)state;
  static const char *const faults[] = {"offset 0, but nothing has written there",
                                       "reverse.cu:4: thread 63 of block",
                                       "63 threads of block",
                                       "no barrier lies between",
                                       "misaligned",
                                       "no barrier lies between",
                                       "another thread wrote there",
                                       "outside every allocation"};
  for (int mistake = 1; mistake <= 8; mistake++)
    for (int order = 0; order < 3; order++) {
      assert_fault(run(mistake), faults[mistake - 1]);
      for (int i = 0; i <= order; i++)
        assert_int_equal(run(0), RESULT_SUCCESS);
    }
}

static void limits_are_kept(void **state) {
  (void)state;
  cuda_pointer more;
  assert_fault(launch(0, THREADS + 1, 0, streams[0]), "cannot have 65 threads");
  assert_fault(launch(0, THREADS, (48 << 10) + 1, streams[0]), "not been allowed");
  assert_fault(launch(0, THREADS, 0, (cuda_stream)event), "no such stream");
  assert_fault(d->cuFuncSetAttribute(function, FUNCTION_MAX_SHARED, 164 << 10), "cannot have");
  assert_fault(d->cuMemAlloc(&more, emulated_limits.memory_bytes), "out of memory");
  assert_fault(d->cuMemcpyHtoDAsync(memory + 1, source, BYTES, streams[0]),
               "not all device memory");
  assert_fault(d->cuMemFree(memory + 4), "not such an allocation");
  assert_int_equal(emulated_objects(), 6);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(work_waits_in_its_stream),
                                     cmocka_unit_test(each_mistake_of_a_kernel_is_named),
                                     cmocka_unit_test(limits_are_kept)};
  return cmocka_run_group_tests(tests, device_open, NULL);
}
