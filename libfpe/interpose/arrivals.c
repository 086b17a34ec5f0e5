#include "libfpe/interpose/arrivals.h"

#include "libfpe/defaults/rest.h"
#include "libfpe/hooks.h"
#include "libfpe/interpose/deep.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/origins/ledger.h"
#include "libfpe/origins/origin.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/modes.h"
#include "libfpe/x86_64/x87/x87.h"

#include <errno.h>

int __real_dl_iterate_phdr(module_visitor *visit, void *data);

// The loader counts the modules that it has ever added, and adds each at the end of its list.
static unsigned long long additions_seen;

// Other runtimes mask exceptions around their own work, and put back what they found. Intel's
// Fortran does so for good, at the start of the main program.
static bool module_needs_guards(const struct dl_phdr_info *module) {
  return class_of_module(module) == MODULE_USERS ||
         string_starts_with(file_name(module->dlpi_name), "libifcore");
}

struct census {
  unsigned long long additions;
  size_t count, to_skip;
};

static int module_count(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct census *census = data;
  census->additions = module->dlpi_adds;
  census->count++;
  return census->additions == additions_seen;
}

static int module_prepare(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct census *census = data;
  if (census->to_skip > 0) {
    census->to_skip--;
    return 0;
  }
  deep_rebind(module);
  if (process.options.poison || process.options.origins)
    ledger_add_module(module);
  if (process.options.origins)
    origins_meet_module(module);
  if (process.options.poison && fpe_poison_meet_module)
    fpe_poison_meet_module(module);
  if (process.watched && module_needs_guards(module))
    modes_guard(module);
  if (process.watched)
    x87_module_arrives(module);
  return 0;
}

void arrivals_start(void) {
  struct census census = {0};
  if (__real_dl_iterate_phdr(module_count, &census))
    return;
  const unsigned long long fresh = census.additions - additions_seen;
  census.to_skip = fresh < census.count ? census.count - fresh : 0;
  additions_seen = census.additions;
  __real_dl_iterate_phdr(module_prepare, &census);
}

static void arrival_serve(void *caller) {
  int error = errno;
  arrivals_start();
  rest_end_all();
  if (fpe_poison_start_module)
    fpe_poison_start_module((uintptr_t)caller);
  errno = error;
}

// The start-up code of every module calls this profiling hook, if anyone defines it, before the
// module's constructors. Wrapping dlopen() would be too late for those, and change its search path.
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
  if (!process.watching)
    return;
  x87_hide();
  thread_call(arrival_serve, __builtin_return_address(0));
  x87_unhide();
}
