#include "report/formats/json.h"
#include "report/store/folder.h"

#include <jansson.h>

const char *report_compare(report *all, const char *baseline) {
  stored_report before;
  const char *problem = json_read_file(baseline, all->memory, &before);
  if (problem)
    return problem;
  /* A result that used to be discarded and is used now is a new bug. So each old fingerprint maps
   * to whether it was always harmless. */
  json_t *known = json_object(), *present = json_object();
  LIST_EACH(old, before.findings)
    if (!old->suppressed && !json_is_false(json_object_get(known, old->fingerprint)))
      json_object_set_new(known, old->fingerprint, json_boolean(old->verdict == VERDICT_DISCARDED));
  LIST_EACH(found, all->findings) {
    const char *name = found->other_fingerprint && !json_object_get(known, found->fingerprint)
                           ? found->other_fingerprint
                           : found->fingerprint;
    const json_t *was_harmless = json_object_get(known, name);
    found->is_in_baseline =
        was_harmless && !(json_is_true(was_harmless) && found->verdict == VERDICT_USED);
    json_object_set_new(present, name, json_true());
  }
  LIST_EACH(old, before.findings)
    if (!old->suppressed && old->kind != KIND_TERMINATED &&
        !json_object_get(present, old->fingerprint))
      *LIST_ADD(all->memory, all->gone) = *old;
  all->has_baseline = true;
  json_decref(known);
  json_decref(present);
  report_sort(all);
  return NULL;
}
