#ifdef LIBRARY

int plugin_version(void) { return 1; }

#else

#include <dlfcn.h>
#include <fenv.h>
#include <stdio.h>

__attribute__((noinline)) double reweight(double new_weight, double old_weight) {
  return new_weight / old_weight; // FAULT
}

volatile double new_weight = 4e-310, old_weight = 2e-310;

int main(void) {
  printf("before: %g\n", reweight(new_weight, old_weight));
#ifdef FIX
  fenv_t saved;
  fegetenv(&saved);
#endif
  if (!dlopen("./library.so", RTLD_NOW))
    return 1;
#ifdef FIX
  fesetenv(&saved);
#endif
  printf("after: %g\n", reweight(new_weight, old_weight));
}

#endif
