#include "report/store/policy.h"

#include "report/explain/deliberate.h"
#include "report/explain/explain.h"
#include "report/explain/fortran.h"
#include "report/store/suppression.h"

void policy_decide(const struct fpe_record *record, const consultation *live, finding *found,
                   arena *memory) {
  struct fpe_decision *decision = live->decision;
  suppression_list rules = {0};
  if (*record->suppressions)
    suppressions_read(record->suppressions, memory, &rules, stderr);
  suppressions_apply(rules, found);
  if (fortran_is_plain_exit(found) || finding_is_deliberate_probe(found, memory) ||
      deliberate_by_constants(record, found, memory)) {
    decision->action = FPE_ACTION_IGNORE;
    return;
  }
  if (!found->suppressed || found->largest_count) {
    explain_cause(record, live, found, memory);
    suppressions_apply(rules, found); /* some rules need the verdict */
  }
  if (found->largest_count && found->count > found->largest_count)
    found->suppressed = false;
  if (found->suppressed) {
    decision->action = FPE_ACTION_SUPPRESS;
    if (found->largest_count)
      decision->largest_count = (uint64_t)found->largest_count;
  }
}
