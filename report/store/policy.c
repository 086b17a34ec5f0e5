#include "report/store/policy.h"

#include "report/explain/deliberate.h"
#include "report/explain/explain.h"
#include "report/explain/fortran_runtime.h"
#include "report/explain/invocation.h"
#include "report/store/suppression.h"

void policy_decide(const struct fpe_record *record, const consultation *live, finding *found,
                   arena *memory) {
  struct fpe_decision *decision = live->decision;
  suppression_list rules = {0};
  if (*record->suppressions)
    suppressions_read(record->suppressions, memory, &rules, stderr);
  suppressions_apply(rules, found);
  const bool is_probe = finding_is_deliberate_probe(found, memory);
  found->is_deliberate = is_probe || deliberate_by_constants(record, found);
  if (fortran_is_plain_exit(found) || (found->is_deliberate && !record->trap_setter &&
                                       (is_probe || !process_options(record, memory)->strict))) {
    decision->action = FPE_ACTION_IGNORE;
    return;
  }
  if (!found->suppressed || found->largest_count) {
    explain_cause(record, live, found, memory);
    suppressions_apply(rules, found); /* some rules need the verdict */
  }
  if (found->operation.checked_lanes && found->verdict == VERDICT_DISCARDED &&
      !record->trap_setter && !process_options(record, memory)->strict) {
    decision->action = FPE_ACTION_IGNORE;
    return;
  }
  if (found->largest_count && found->count > found->largest_count)
    found->suppressed = false;
  if (found->suppressed) {
    decision->action = FPE_ACTION_SUPPRESS;
    if (found->largest_count)
      decision->largest_count = (uint64_t)found->largest_count;
  }
}
