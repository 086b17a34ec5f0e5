/* Requests in a GPU's memory. One process's kernel works on them in place. Mixed flavours come to
 * the host to be sorted, since a kernel is one process's, and go back to the GPU in groups. */
#include "matrix_elements/hosts/umami/request.h"

#include "matrix_elements/backends/cuda/driver.h"

#include <fenv.h>
#include <fpe/fpe.h>
#include <pthread.h>
#include <stdlib.h>

static cuda_driver driver;
static fpe_me_code driver_code;
static fpe_me_error driver_error;

static void driver_find(void) {
  driver_code = driver_load(&driver, &driver_error);
}

typedef enum direction { FETCH_INPUTS, STORE_OUTPUTS } direction;

/* The arrays that `host` has. */
static void columns_copy(calls *c, const family *f, direction way, const request *device,
                         const request *host) {
  cuda_stream stream = device->out[OUT_STREAM];
  const bool fetches = way == FETCH_INPUTS;
  for (int key = 0; key < (fetches ? INPUT_COUNT : OUT_STREAM); key++) {
    char *here = fetches ? (char *)host->in[key] : host->out[key];
    cuda_pointer there = (cuda_pointer)(fetches ? device->in[key] : device->out[key]);
    const size_t size = fetches ? input_size(key) : output_size(key);
    const size_t columns = fetches ? input_columns(f, key) : output_columns(f, key);
    for (size_t i = 0; here && i < columns; i++) {
      if (fetches)
        CUDA(c, cuMemcpyDtoHAsync, here, there, host->count * size, stream);
      else
        CUDA(c, cuMemcpyHtoDAsync, there, here, host->count * size, stream);
      here += host->stride * size;
      there += device->stride * size;
    }
  }
  CUDA_ANYWAY(c, cuStreamSynchronize, stream);
}

/* In the engine's context, and like the engine with traps off: the driver may raise exceptions. */
static fpe_me_code transfer(const family *f, direction way, const request *device,
                            const request *host, fpe_me_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, driver_find);
  if (driver_code)
    return fpe_me_fail(error, driver_code, "%s", driver_error.message);
  fenv_t environment;
  fpe_pause();
  feholdexcept(&environment);
  calls c = {&driver, error, FPE_ME_OK};
  int ordinal = 0;
  cuda_context context = NULL;
  if (CUDA(&c, cuDeviceGet, &ordinal, 0) && CUDA(&c, cuDevicePrimaryCtxRetain, &context, ordinal)) {
    if (CUDA(&c, cuCtxPushCurrent, context)) {
      columns_copy(&c, f, way, device, host);
      CUDA_ANYWAY(&c, cuCtxPopCurrent, &context);
    }
    CUDA_ANYWAY(&c, cuDevicePrimaryCtxRelease, ordinal);
  }
  fesetenv(&environment);
  fpe_resume();
  return c.code;
}

static fpe_me_code resident_flavours_check(const family *f, const request *r, fpe_me_error *error) {
  int32_t *flavours = reallocarray(NULL, r->count, sizeof *flavours);
  if (!flavours)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  const request host = {.count = r->count, .stride = r->count, .in[IN_FLAVOUR] = flavours};
  fpe_me_code code = transfer(f, FETCH_INPUTS, r, &host, error);
  code = code ? code : flavours_check(f, flavours, r->count, error);
  free(flavours);
  return code;
}

static fpe_me_code host_evaluate(const family *f, const request *r, fpe_me_error *error) {
  request host;
  void *arrays = request_allocate(&host, f, r, r->count);
  if (!arrays)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  fpe_me_code code = transfer(f, FETCH_INPUTS, r, &host, error);
  code = code ? code : request_evaluate(f, &host, error);
  code = code ? code : transfer(f, STORE_OUTPUTS, r, &host, error);
  free(arrays);
  return code;
}

fpe_me_code request_evaluate_resident(const family *f, const request *r, fpe_me_error *error) {
  if (!request_is_direct(f, r))
    return host_evaluate(f, r, error);
  fpe_me_code code = r->in[IN_FLAVOUR] ? resident_flavours_check(f, r, error) : FPE_ME_OK;
  code = code ? code : request_pass(f->flavours->process, r, true, error);
  return code == FPE_ME_UNSUPPORTED ? host_evaluate(f, r, error) : code; /* as with "$" */
}
