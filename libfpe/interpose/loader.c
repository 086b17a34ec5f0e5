// Follows dlopen(), dlsym() and dlclose().
#include "common/libraries.h"
#include "libfpe/defaults/java.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/shortcuts.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/deep.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/modules.h"
#include "libfpe/patch/search.h"
#include "libfpe/process.h"
#include "libfpe/symbols.h"
#include "libfpe/x86_64/gates.h"

#include <dlfcn.h>

// A library's constructors are watched, also where the interpreter has switched traps off.
void *dlopen_prepare(const char *path, int mode) {
  (void)path;
  deep_note_mode(mode);
  if (process.watching && process.class == PROGRAM_INTERPRETER && !thread.busy) {
    watch_leave();
    watch_set(process.watched, NULL);
  }
  return NEXT(dlopen);
}

// Another namespace has a C library of its own, whose calls never come to us.
void *dlmopen_prepare(long space, const char *path) {
  if (process.watching && space == LM_ID_NEWLM && path)
    store_gap(path, "was opened with dlmopen(), where it could switch traps off unseen");
  return NEXT(dlmopen);
}

// As in ctypes.CDLL("libm.so.6").fedisableexcept, which asks libm alone.
static void *fenv_find(void *library, const char *name) {
  void *found = next_dlsym()(library, name);
  const char *path = found ? module_path_at((uintptr_t)found, NULL) : NULL;
  struct dl_phdr_info ours;
  if (!path_is_libm(path) || !module_at((uintptr_t)&process, &ours))
    return found;
  return module_find_definition(&ours, name) ?: found;
}

symbol_finder *dlsym_prepare(void *library, const char *name, uint64_t caller) {
  rest_end_all(); // for a module that was linked with no start-up code, and so came unannounced
  if (process.watching && library != RTLD_NEXT && library != RTLD_DEFAULT &&
      string_starts_with(name, "fe") && !module_is_ours(caller) && !java_is_caller(caller, name))
    return fenv_find;
  return process.watching && library != RTLD_NEXT && java_is_caller(caller, name)
             ? java_find_function
             : next_dlsym();
}

EXPORTED int dlclose(void *library) {
  search_unload_begin();
  int result = NEXT(dlclose)(library);
  search_unload_end();
  shortcuts_forget();
  return result;
}
