#include "libfpe/interpose/next.h"

#include "libfpe/fault/store.h"
#include "libfpe/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#define NEXT_DEFINE(name) void *next_##name;
NEXT_LIBC(NEXT_DEFINE)

symbol_finder *next_dlsym(void) {
  static void *real;
  if (!real)
    real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return (symbol_finder *)real;
}

void next_resolve_libc(void) {
#define NEXT_RESOLVE(name) next_##name = dlsym(RTLD_NEXT, #name);
  NEXT_LIBC(NEXT_RESOLVE)
}

// The handle stays open, so that the definition does not go away.
static void *local_find(const char *name) {
  for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
    void *library = NEXT(dlopen)(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? dlsym(library, name) : NULL;
    if (found && !module_is_ours((uintptr_t)found))
      return found;
    if (library)
      NEXT(dlclose)(library);
  }
  // A program that did not link libm may have found one of ours by name.
  void *libm = NEXT(dlopen)("libm.so.6", RTLD_LAZY);
  return libm ? dlsym(libm, name) : NULL;
}

void *next_find(void **cache, const char *name) {
  void *found = dlsym(RTLD_NEXT, name);
  if (!found)
    found = local_find(name);
  if (!found) {
    char buffer[128];
    struct text message = TEXT_ON(buffer);
    text_add(&message, "no loaded library defines ", name);
    store_print_line(buffer);
    abort();
  }
  return *cache = found;
}
