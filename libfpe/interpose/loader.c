#include "libfpe/interpose/loader.h"

#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/gates.h"
#include "libfpe/x86_64/resume.h"

#include <dlfcn.h>

enum { HITS_BEFORE_RESTING = 200 };

static int module_is_users(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  uint64_t start, end;
  module_bounds(module, &start, &end);
  return !module_is_ours(start) && defaults_class_of_module(module_path(module)) == MODULE_USERS;
}

bool loader_has_users_code(void) {
  return modules_each(module_is_users, NULL);
}

void loader_count_tolerated(ucontext_t *context) {
  if (++thread.tolerated_hits != HITS_BEFORE_RESTING || loader_has_users_code())
    return;
  thread.is_resting = true;
  trap_set ours = process.watched & ~thread.own;
  traps_disable_in(context, ours);
  resume_keep_masked(traps_simd(ours));
}

void *dlopen_prepare(void) {
  if (process.watching && process.class == PROGRAM_INTERPRETER && !thread.busy) {
    thread.tolerated_hits = 0;
    thread.is_resting = false;
    watch_leave();
    watch_set(process.watched);
  }
  return NEXT(dlopen);
}

// A Java virtual machine switches traps off whenever it enters Java code. So it is given a gate for
// each of the user's native methods.
static void *method_find(void *library, const char *name) {
  void *method = next_dlsym()(library, name);
  const char *path = method ? module_path_at((uintptr_t)method, NULL) : NULL;
  bool is_users = path && defaults_class_of_module(path) == MODULE_USERS;
  return is_users ? gate_make(method, traps_simd(process.watched)) : method;
}

symbol_finder *dlsym_prepare(void *library, const char *name) {
  bool is_method = process.class == PROGRAM_INTERPRETER && library != RTLD_NEXT &&
                   library != RTLD_DEFAULT && string_starts_with(name, "Java_");
  return is_method ? method_find : next_dlsym();
}

EXPORTED int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  sites_forget_addresses();
  return result;
}
