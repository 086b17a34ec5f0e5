// Follows dlopen(), dlsym() and dlclose().
#include "libfpe/defaults/java.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/patch/search.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/gates.h"

#include <dlfcn.h>

// A library's constructors are watched, also where the interpreter has switched traps off.
void *dlopen_prepare(void) {
  if (process.watching && process.class == PROGRAM_INTERPRETER && !thread.busy) {
    watch_leave();
    watch_set(process.watched, NULL);
  }
  return NEXT(dlopen);
}

symbol_finder *dlsym_prepare(void *library, const char *name, uint64_t caller) {
  rest_end_all(); // for a module that was linked with no start-up code, and so came unannounced
  return process.watching && library != RTLD_NEXT && java_is_caller(caller, name)
             ? java_find_function
             : next_dlsym();
}

EXPORTED int dlclose(void *library) {
  search_unload_begin();
  int result = NEXT(dlclose)(library);
  search_unload_end();
  sites_forget_addresses();
  return result;
}
