#include "matrix_elements/backends/cuda/driver.h"

#include <dlfcn.h>

fpe_me_code driver_load(cuda_driver *driver, fpe_me_error *error) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "there is no CUDA driver on this machine (%s)",
                       dlerror());
  const char *missing = NULL;
#define FIND(name, suffix, parameters)                                                             \
  if (!(*(void **)&driver->name = dlsym(library, #name #suffix)))                                  \
    missing = #name #suffix;
  DRIVER_FUNCTIONS(FIND)
  return missing
             ? fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                           "the CUDA driver has no %s: it must be for CUDA 11.2 or later", missing)
             : FPE_ME_OK;
}

bool calls_check(calls *c, const char *name, cuda_result result) {
  if (result == RESULT_SUCCESS || c->code != FPE_ME_OK)
    return result == RESULT_SUCCESS;
  const char *label, *meaning;
  if (c->driver->cuGetErrorName(result, &label) != RESULT_SUCCESS)
    label = "no name";
  if (c->driver->cuGetErrorString(result, &meaning) != RESULT_SUCCESS)
    meaning = "unknown error";
  c->code = fpe_me_fail(c->error, result == RESULT_NO_DEVICE ? FPE_ME_UNSUPPORTED : FPE_ME_SYSTEM,
                        "CUDA's %s failed: %s (%u, %s)", name, meaning, result, label);
  return false;
}
