#include "matrix_elements/backends/cuda/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

fpe_me_code emulator_load(cuda_driver *driver, const compiler **its_compiler, fpe_me_error *error) {
  static const char name[] = "/" FPE_EMULATOR_PATH;
  char path[PATH_MAX + sizeof name];
  void *engine, *library = NULL;
  if (dladdr1(name, &(Dl_info){0}, &engine, RTLD_DL_LINKMAP) &&
      !dlinfo(engine, RTLD_DI_ORIGIN, path)) {
    memcpy(path + strlen(path), name, sizeof name);
    library = dlopen(path, RTLD_NOW);
  }
  const cuda_driver *found = library ? dlsym(library, "emulated_driver") : NULL;
  if (!found || !(*its_compiler = dlsym(library, "emulated_compiler")))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "cannot load the emulated device: %s", dlerror());
  *driver = *found;
  return FPE_ME_OK;
}
