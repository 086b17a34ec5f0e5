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
  const void *a[9] = {events->flavours}, **next = a + (events->flavours != NULL);
  *next++ = events->helicity_random;
  *next++ = events->flow_random;
  *next++ = events->channels;
  if (has_igraph)
    *next++ = events->igraph;
  *next++ = events->values;
  *next++ = events->helicities;
  *next++ = events->flows;
  *next = &helicities_only;
  library->sequence(handle, events->momenta, events->gs, a[0], a[1], a[2], a[3], a[4], a[5], a[6],
                    a[7], a[8]);
}
