// What bench/trap.py times. The timed modes print the nanoseconds of CPU time that one round took.
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

enum { CALLERS = 10, DIVISION_BYTES = 4 };

static volatile double sink;

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void divide_by_zero(void) {
  __asm__ volatile("pcmpeqd %%xmm0, %%xmm0; psrlq $2, %%xmm0; xorps %%xmm1, %%xmm1\n"
                   "divsd %%xmm1, %%xmm0" ::
                       : "xmm0", "xmm1");
}

static void division_skip(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += DIVISION_BYTES;
}

static void compute(void) {
  double *block = malloc(64 * sizeof *block), sum = 0;
  for (int i = 0; block && i < 64; i++) {
    block[i] = sqrt(sink + i + 2) / exp(i * 0.01);
    sum += block[i];
  }
  free(block);
  sink = sum * 1e-3;
}

// Below some callers, because knowing the stack again is part of what a resumed exception costs.
__attribute__((noinline)) static double rounds_time(void (*work)(void), long rounds, int callers) {
  if (callers > 0) {
    volatile double taken = rounds_time(work, rounds, callers - 1);
    return taken;
  }
  double start = 0;
  for (volatile long i = -1; i < rounds; i++) { // the first round is the one that gets reported
    if (i == 0)
      start = nanoseconds();
    work();
  }
  return (nanoseconds() - start) / (double)rounds;
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 0;
  const char *mode = argv[1];
  if (strcmp(mode, "signal") == 0)
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = division_skip, .sa_flags = SA_SIGINFO},
              NULL);
  if (strcmp(mode, "signal") == 0 || strcmp(mode, "crash") == 0)
    feenableexcept(FE_DIVBYZERO);
  if (strcmp(mode, "stale") == 0)
    feraiseexcept(FE_INVALID);
  void (*work)(void) = strcmp(mode, "compute") == 0 ? compute : divide_by_zero;
  printf("%.1f\n", rounds_time(work, strtol(argv[2], NULL, 10), CALLERS));
  return 0;
}
