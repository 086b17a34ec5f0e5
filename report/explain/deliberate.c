#include "report/explain/deliberate.h"

#include "symbolize/module.h"
#include "symbolize/ownership.h"
#include "traps/scan/deliberate.h"

#include <signal.h>
#include <string.h>

/* A math library reports the caller's error by computing on constants: log(0) divides -1 by 0. */
static bool is_math_library(module *code) {
  static const char *const signs[] = {"log", "amd_log", "Sleef_log_u10", "gsl_sf_log"};
  uint64_t address;
  for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
    if (module_find_export(code, signs[i], &address))
      return true;
  return false;
}

bool deliberate_by_constants(const struct fpe_record *record, const finding *found) {
  const frame *place = found->frames.items;
  if (record->fault->signal != SIGFPE || !found->lanes.count || !found->frames.count ||
      place->runtime || !module_is_library(place->module))
    return false;
  const char *why_not;
  module *code = module_open(place->module, &why_not);
  /* The file must be the one that is running. */
  bool may_be =
      code && !strcmp(code->build_id ?: "", place->build_id ?: "") && !is_math_library(code);
  module_close(code);
  return may_be && scan_is_deliberate(place->module, place->offset);
}
