#include <fpe/robust.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) double efficiency(double passed, double tried) {
#ifdef FIX
  return fpe_safe_div(passed, tried, 0);
#else
  return passed / tried; // FAULT
#endif
}

volatile double passed = 0, tried = 0;

int main(void) {
  if (fork() == 0)
    return printf("%g\n", efficiency(passed, tried)) < 0;
  wait(NULL);
  puts("all jobs done");
}
