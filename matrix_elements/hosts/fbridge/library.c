#include "matrix_elements/hosts/fbridge/library.h"

#include <dlfcn.h>
#include <string.h>

bool fbridge_library_find(fbridge_library *library, void *handle) {
  *library = (fbridge_library){
      .create = dlsym(handle, "fbridgecreate_"),
      .destroy = dlsym(handle, "fbridgedelete_"),
      .sequence = dlsym(handle, "fbridgesequence_"),
  };
  Dl_info file;
  if (!library->create || !library->destroy || !library->sequence ||
      !dladdr(library->create, &file))
    return false;
  library->name = basename(file.dli_fname);
  return true;
}

void fbridge_library_evaluate(const fbridge_library *library, void **handle, bool has_igraph,
                              const fbridge_events *events) {
  int32_t helicities_only = 0;
  void *arguments[] = {(void *)events->igraph, events->values,   events->helicities,
                       events->flows,          &helicities_only, NULL};
  void **rest = arguments + !has_igraph;
  library->sequence(handle, events->momenta, events->gs, events->helicity_random,
                    events->flow_random, events->channels, rest[0], rest[1], rest[2], rest[3],
                    rest[4]);
}
