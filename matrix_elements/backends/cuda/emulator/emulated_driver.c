/* The driver's calls. Each checks what cuda.h asks of its caller, and some ask for more. */
#include "matrix_elements/backends/cuda/emulator/emulator.h"

#include "matrix_elements/backends/cuda/emulator/streams.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  VERSION = 13000,
  RESERVED_SHARED = 1024,
  DEFAULT_SHARED = 48 << 10, /* what a block may have without asking */
  MULTIPROCESSOR_THREADS = 768
};

emulated_card emulated_limits = {80, 2, 164 << 10, (size_t)1 << 30};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_initialised;
static size_t context_references;
static _Thread_local unsigned context_depth;

#define THE_CONTEXT ((cuda_context)&context_references)

static void unlock(pthread_mutex_t *const *held) {
  pthread_mutex_unlock(*held);
}

#define LOCK()                                                                                     \
  __attribute__((cleanup(unlock), unused)) pthread_mutex_t *const held =                           \
      (pthread_mutex_lock(&lock), &lock)

#define REQUIRE(condition, ...)                                                                    \
  if (!(condition))                                                                                \
  return fault_note(RESULT_MISUSE, __VA_ARGS__)

#define WITH_DEVICE(ordinal)                                                                       \
  LOCK();                                                                                          \
  REQUIRE(is_initialised && (ordinal) == 0, "there is no such device, or cuInit was not called")

#define WITH_CONTEXT()                                                                             \
  LOCK();                                                                                          \
  REQUIRE(context_references &&context_depth, "the thread has no current context")

#define WITH_STREAM(handle)                                                                        \
  WITH_CONTEXT();                                                                                  \
  const object *stream = object_find(STREAM, handle);                                              \
  REQUIRE(stream || !(handle), "there is no such stream")

#define WITH_OBJECT(name, kind, handle)                                                            \
  object *const name = object_find(kind, handle);                                                  \
  REQUIRE(name, "the handle of the " #name " is not valid")

static cuda_result out_of_memory(void) {
  return fault_note(RESULT_OUT_OF_MEMORY, "out of memory");
}

size_t emulated_objects(void) {
  LOCK();
  return objects_count() + context_references;
}

/* ---- The device ---- */

static cuda_result cuGetErrorName(cuda_result result, const char **name) {
  *name = result == RESULT_LAUNCH_FAILED ? "a fault on the emulated device"
                                         : "refused by the emulated device";
  return RESULT_SUCCESS;
}

static cuda_result cuGetErrorString(cuda_result result, const char **description) {
  (void)result;
  *description = fault_description();
  return RESULT_SUCCESS;
}

static cuda_result cuInit(unsigned flags) {
  LOCK();
  REQUIRE(flags == 0, "the flags must be 0");
  is_initialised = true;
  return RESULT_SUCCESS;
}

static cuda_result cuDriverGetVersion(int *version) {
  *version = VERSION;
  return RESULT_SUCCESS;
}

static cuda_result cuDeviceGet(int *device, int ordinal) {
  WITH_DEVICE(ordinal);
  *device = 0;
  return RESULT_SUCCESS;
}

static cuda_result cuDeviceGetName(char *name, int size, int device) {
  WITH_DEVICE(device);
  snprintf(name, (size_t)size, "emulated device");
  return RESULT_SUCCESS;
}

static cuda_result cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
  WITH_DEVICE(device);
  const emulated_card *card = &emulated_limits;
  const int answers[][2] = {{DEVICE_MULTIPROCESSORS, card->multiprocessors},
                            {DEVICE_MAJOR, card->architecture / 10},
                            {DEVICE_MINOR, card->architecture % 10},
                            {DEVICE_SHARED, card->shared_bytes},
                            {DEVICE_BLOCK_SHARED, card->shared_bytes - RESERVED_SHARED},
                            {DEVICE_RESERVED_SHARED, RESERVED_SHARED}};
  for (size_t i = 0; i < sizeof answers / sizeof *answers; i++)
    if (answers[i][0] == (int)attribute) {
      *value = answers[i][1];
      return RESULT_SUCCESS;
    }
  return fault_note(RESULT_MISUSE, "attribute %u is not emulated", attribute);
}

static cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device) {
  WITH_DEVICE(device);
  context_references++;
  *context = THE_CONTEXT;
  return RESULT_SUCCESS;
}

static cuda_result cuDevicePrimaryCtxRelease(int device) {
  WITH_DEVICE(device);
  REQUIRE(context_references, "the context is not retained");
  context_references--;
  return RESULT_SUCCESS;
}

static cuda_result cuCtxPushCurrent(cuda_context context) {
  LOCK();
  REQUIRE(context == THE_CONTEXT && context_references, "there is no such context");
  context_depth++;
  return RESULT_SUCCESS;
}

static cuda_result cuCtxPopCurrent(cuda_context *context) {
  WITH_CONTEXT();
  context_depth--;
  *context = THE_CONTEXT;
  return RESULT_SUCCESS;
}

/* ---- Modules ---- */

static void module_destroy(object *module) {
  if (module->module.library)
    dlclose(module->module.library);
  close(module->module.file);
  object_destroy(module);
}

/* The file stays open, so that no other library gets its name. */
static cuda_result cuModuleLoadData(cuda_module *handle, const void *code) {
  WITH_CONTEXT();
  object *module = object_create(MODULE);
  if (!module)
    return out_of_memory();
  uint64_t size;
  memcpy(&size, code, sizeof size);
  char path[32];
  module->module.file = memfd_create("kernel", MFD_CLOEXEC);
  module->module.most_shared = DEFAULT_SHARED;
  snprintf(path, sizeof path, "/proc/self/fd/%d", module->module.file);
  if (write(module->module.file, (const char *)code + sizeof size, size) != (ssize_t)size ||
      !(module->module.library = dlopen(path, RTLD_NOW))) {
    const char *cause = dlerror();
    fault_note(RESULT_MISUSE, "cannot load the image: %s", cause ? cause : "it cannot be written");
    module_destroy(module);
    return RESULT_MISUSE;
  }
  *handle = (cuda_module)module;
  return RESULT_SUCCESS;
}

static cuda_result cuModuleUnload(cuda_module handle) {
  WITH_CONTEXT();
  WITH_OBJECT(module, MODULE, handle);
  REQUIRE(!object_is_busy(module), "a launch of the module has not finished");
  module_destroy(module);
  return RESULT_SUCCESS;
}

static cuda_result cuModuleGetFunction(cuda_function *function, cuda_module handle,
                                       const char *name) {
  WITH_CONTEXT();
  WITH_OBJECT(module, MODULE, handle);
  module->module.kernel = dlsym(module->module.library, name);
  REQUIRE(module->module.kernel, "the module has no %s", name);
  *function = (cuda_function)module;
  return RESULT_SUCCESS;
}

static cuda_result cuFuncGetAttribute(int *value, unsigned attribute, cuda_function handle) {
  WITH_CONTEXT();
  WITH_OBJECT(function, MODULE, handle);
  REQUIRE(attribute == FUNCTION_REGISTERS || attribute == FUNCTION_LOCAL_BYTES,
          "attribute %u is not emulated", attribute);
  *value = 0;
  return RESULT_SUCCESS;
}

static cuda_result cuFuncSetAttribute(cuda_function handle, unsigned attribute, int value) {
  WITH_CONTEXT();
  WITH_OBJECT(function, MODULE, handle);
  REQUIRE(attribute == FUNCTION_MAX_SHARED, "attribute %u is not emulated", attribute);
  REQUIRE(value >= 0 && value <= emulated_limits.shared_bytes - RESERVED_SHARED,
          "a block cannot have %d bytes of shared memory", value);
  function->module.most_shared = value;
  return RESULT_SUCCESS;
}

static cuda_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cuda_function handle,
                                                               int threads, size_t shared_bytes) {
  WITH_CONTEXT();
  WITH_OBJECT(function, MODULE, handle);
  REQUIRE(threads > 0, "a block needs a thread");
  const int by_memory = emulated_limits.shared_bytes / ((int)shared_bytes + RESERVED_SHARED);
  const int by_threads = MULTIPROCESSOR_THREADS / threads;
  *blocks = (int)shared_bytes > function->module.most_shared ? 0
            : by_memory < by_threads                         ? by_memory
                                                             : by_threads;
  return RESULT_SUCCESS;
}

/* ---- Memory ---- */

static cuda_result cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  WITH_CONTEXT();
  *total_bytes = emulated_limits.memory_bytes;
  *free_bytes = *total_bytes - objects_device_bytes();
  return RESULT_SUCCESS;
}

static cuda_result memory_create(object_kind kind, void **address, size_t size) {
  WITH_CONTEXT();
  REQUIRE(size, "an allocation cannot be empty");
  bool fits = kind == HOST_MEMORY || size <= emulated_limits.memory_bytes - objects_device_bytes();
  object *o = fits ? object_create(kind) : NULL;
  if (o && region_create(&o->memory, size)) {
    *address = o->memory.bytes;
    return RESULT_SUCCESS;
  }
  if (o)
    object_destroy(o);
  return out_of_memory();
}

static cuda_result memory_destroy(object_kind kind, const void *address) {
  WITH_CONTEXT();
  object *o = object_holding(kind, address, 1);
  REQUIRE(o && o->memory.bytes == address, "%p is not such an allocation", address);
  REQUIRE(!object_is_busy(o), "a copy of the memory has not finished");
  region_destroy(&o->memory);
  object_destroy(o);
  return RESULT_SUCCESS;
}

static cuda_result cuMemAlloc(cuda_pointer *pointer, size_t size) {
  void *address = NULL;
  cuda_result result = memory_create(DEVICE_MEMORY, &address, size);
  *pointer = (cuda_pointer)address;
  return result;
}

static cuda_result cuMemFree(cuda_pointer pointer) {
  return memory_destroy(DEVICE_MEMORY, (void *)pointer);
}

static cuda_result cuMemAllocHost(void **address, size_t size) {
  return memory_create(HOST_MEMORY, address, size);
}

static cuda_result cuMemFreeHost(void *address) {
  return memory_destroy(HOST_MEMORY, address);
}

static cuda_result cuPointerGetAttribute(void *value, unsigned attribute, cuda_pointer pointer) {
  WITH_CONTEXT();
  REQUIRE(attribute == POINTER_ON_DEVICE && object_holding(DEVICE_MEMORY, (void *)pointer, 1),
          "the address is not the device's");
  memcpy(value, &pointer, sizeof pointer);
  return RESULT_SUCCESS;
}

/* ---- Streams ---- */

static cuda_result copy_add(command c, const void *device, const void *host, cuda_stream handle) {
  WITH_STREAM(handle);
  REQUIRE(object_holding(DEVICE_MEMORY, device, c.size), "the range is not all device memory");
  REQUIRE(!object_holding(DEVICE_MEMORY, host, 1) &&
              (!object_holding(HOST_MEMORY, host, 1) || object_holding(HOST_MEMORY, host, c.size)),
          "the range is not all host memory");
  c.stream = stream;
  return command_add(c);
}

static cuda_result cuMemcpyHtoDAsync(cuda_pointer to, const void *from, size_t size,
                                     cuda_stream handle) {
  const command c = {.kind = COPY_IN, .to = (void *)to, .from = from, .size = size};
  return copy_add(c, c.to, from, handle);
}

static cuda_result cuMemcpyDtoHAsync(void *to, cuda_pointer from, size_t size, cuda_stream handle) {
  const command c = {.kind = COPY_OUT, .to = to, .from = (void *)from, .size = size};
  return copy_add(c, c.from, to, handle);
}

static cuda_result cuMemsetD32Async(cuda_pointer to, unsigned fill, size_t count,
                                    cuda_stream handle) {
  REQUIRE(to % sizeof fill == 0, "the address is misaligned");
  const command c = {.kind = FILL, .to = (void *)to, .size = count * sizeof fill, .fill = fill};
  return copy_add(c, c.to, NULL, handle);
}

static cuda_result handle_create(object_kind kind, void *handle) {
  WITH_CONTEXT();
  object *o = object_create(kind);
  memcpy(handle, &o, sizeof(void *));
  return o ? RESULT_SUCCESS : out_of_memory();
}

static cuda_result handle_destroy(object_kind kind, const void *handle) {
  WITH_CONTEXT();
  WITH_OBJECT(stream_or_event, kind, handle);
  REQUIRE(!object_is_busy(stream_or_event), "it has work that has not finished");
  object_destroy(stream_or_event);
  return RESULT_SUCCESS;
}

static cuda_result cuStreamCreate(cuda_stream *handle, unsigned flags) {
  REQUIRE(flags == STREAM_NON_BLOCKING, "only non-blocking streams are emulated");
  return handle_create(STREAM, handle);
}

static cuda_result cuStreamDestroy(cuda_stream handle) {
  return handle_destroy(STREAM, handle);
}

static cuda_result cuStreamSynchronize(cuda_stream handle) {
  WITH_STREAM(handle);
  return stream_drain(stream);
}

static cuda_result cuStreamWaitEvent(cuda_stream handle, cuda_event event_handle, unsigned flags) {
  WITH_STREAM(handle);
  WITH_OBJECT(event, EVENT, event_handle);
  REQUIRE(flags == 0 && event->event.recorded, "the event was never recorded, or there are flags");
  return command_add((command){.kind = WAIT, .stream = stream, .subject = event});
}

static cuda_result cuEventCreate(cuda_event *handle, unsigned flags) {
  REQUIRE(flags == 0, "only default events are emulated");
  return handle_create(EVENT, handle);
}

static cuda_result cuEventDestroy(cuda_event handle) {
  return handle_destroy(EVENT, handle);
}

static cuda_result cuEventRecord(cuda_event event_handle, cuda_stream handle) {
  WITH_STREAM(handle);
  WITH_OBJECT(event, EVENT, event_handle);
  return command_add((command){.kind = RECORD, .stream = stream, .subject = event});
}

static cuda_result cuEventElapsedTime(float *milliseconds, cuda_event first, cuda_event second) {
  WITH_CONTEXT();
  WITH_OBJECT(start, EVENT, first);
  WITH_OBJECT(end, EVENT, second);
  REQUIRE(start->event.recorded && start->event.reached == start->event.recorded &&
              end->event.recorded && end->event.reached == end->event.recorded,
          "an event has not been reached");
  *milliseconds = (float)(1e3 * (end->event.seconds - start->event.seconds));
  return RESULT_SUCCESS;
}

static cuda_result cuLaunchKernel(cuda_function function_handle, unsigned blocks, unsigned grid_y,
                                  unsigned grid_z, unsigned threads, unsigned block_y,
                                  unsigned block_z, unsigned shared_bytes, cuda_stream handle,
                                  void **parameters, void **extra) {
  WITH_STREAM(handle);
  WITH_OBJECT(function, MODULE, function_handle);
  const emulated_kernel *k = function->module.kernel;
  REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && parameters && !extra,
          "only launches in one dimension, with a list of parameters, are emulated");
  REQUIRE(blocks > 0 && blocks <= INT32_MAX, "a grid cannot have %u blocks", blocks);
  REQUIRE(threads > 0 && threads <= k->most_threads && threads <= MOST_BLOCK_THREADS,
          "a block of this kernel cannot have %u threads", threads);
  REQUIRE(shared_bytes <= (unsigned)function->module.most_shared,
          "the kernel has not been allowed %u bytes of shared memory", shared_bytes);
  REQUIRE(!launch_may_overlap(function, stream),
          "nothing orders this launch after the kernel's last");
  void *parameter = malloc(k->parameter_bytes);
  if (!parameter)
    return out_of_memory();
  memcpy(parameter, *parameters, k->parameter_bytes);
  return command_add((command){.kind = LAUNCH,
                               .stream = stream,
                               .subject = function,
                               .grid = {k, parameter, blocks, threads, shared_bytes, NULL}});
}

#define ENTRY(name, ...) name,
const cuda_driver emulated_driver = {DRIVER_FUNCTIONS(ENTRY)};
