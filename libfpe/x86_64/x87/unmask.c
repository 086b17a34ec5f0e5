#include "libfpe/x86_64/x87/unmask.h"

#include "libfpe/x86_64/x87/tripwire.h"

#include <stdatomic.h>

enum { STEP_BUDGET = 2000 };

void unmask_count_step(void) {
  static atomic_uint steps;
  if (++steps == STEP_BUDGET)
    x87_mode = X87_MASKED;
}
