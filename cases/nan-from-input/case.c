#include <fpe/robust.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) int is_vetoed(const char *pt_in_tev) {
#ifdef FIX
  double pt = 1000 * strtod(pt_in_tev, NULL);
  return !fpe_isfinite(pt) || pt < 20;
#else
  double pt = 1000 * strtod(pt_in_tev, NULL);
  return pt < 20; // FAULT
#endif
}

const char *volatile column = "nan";

int main(void) { printf("%d\n", is_vetoed(column)); }
