// What bench/trap.py times. The timed modes print the nanoseconds of CPU time that one round took.
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

enum { CALLERS = 10, MAX_THREADS = 64 };

static volatile double sink;

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// `d > 0 ? m / d : 0` as compilers write it, with every d 0: discarded, but only for this input.

static const double lanes[2][8] = {{1, 1, 1, 1, 1, 1, 1, 1}};
static _Thread_local double results[8];

static void divide_scalar(void) {
  __asm__ volatile("movsd (%0), %%xmm0; movsd 64(%0), %%xmm1; xorps %%xmm2, %%xmm2\n"
                   "cmpltsd %%xmm1, %%xmm2; divsd %%xmm1, %%xmm0; andpd %%xmm2, %%xmm0\n"
                   "movsd %%xmm0, (%1)" ::"r"(lanes),
                   "r"(results)
                   : "xmm0", "xmm1", "xmm2", "memory");
}

static void divide_avx2(void) {
  __asm__ volatile("vmovupd (%0), %%ymm0; vmovupd 64(%0), %%ymm1; vxorps %%xmm2, %%xmm2, %%xmm2\n"
                   "vcmpltpd %%ymm1, %%ymm2, %%ymm2; vdivpd %%ymm1, %%ymm0, %%ymm0\n"
                   "vandpd %%ymm2, %%ymm0, %%ymm0; vmovupd %%ymm0, (%1); vzeroupper" ::"r"(lanes),
                   "r"(results)
                   : "xmm0", "xmm1", "xmm2", "memory");
}

__attribute__((target("avx512f"))) static void divide_avx512(void) {
  __asm__ volatile(
      "vmovupd (%0), %%zmm0; vmovupd 64(%0), %%zmm1; vxorps %%xmm2, %%xmm2, %%xmm2\n"
      "vcmpltpd %%zmm1, %%zmm2, %%k1; vdivpd %%zmm1, %%zmm0, %%zmm0\n"
      "vmovapd %%zmm0, %%zmm0%{%%k1%}%{z%}; vmovupd %%zmm0, (%1); vzeroupper" ::"r"(lanes),
      "r"(results)
      : "xmm0", "xmm1", "xmm2", "k1", "memory");
}

static void division_skip(int number, siginfo_t *info, void *context) {
  enum { EVEX = 0x62 };
  (void)number;
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] +=
      *(const unsigned char *)info->si_addr == EVEX ? 6 : 4;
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

static void (*chosen_work)(void);
static long chosen_rounds;

static void *thread_time(void *taken) {
  *(double *)taken = rounds_time(chosen_work, chosen_rounds, CALLERS);
  return NULL;
}

// MODE ROUNDS [scalar|avx2|avx512 [THREADS]]
int main(int argc, char **argv) {
  if (argc < 3)
    return 0;
  const char *mode = argv[1], *unit = argc > 3 ? argv[3] : "scalar";
  const long threads = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
  if (threads < 1 || threads > MAX_THREADS)
    return 2;
  if (strcmp(mode, "signal") == 0)
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = division_skip, .sa_flags = SA_SIGINFO},
              NULL);
  if (strcmp(mode, "signal") == 0 || strcmp(mode, "crash") == 0)
    feenableexcept(FE_DIVBYZERO);
  if (strcmp(mode, "stale") == 0)
    feraiseexcept(FE_INVALID);
  chosen_rounds = strtol(argv[2], NULL, 10);
  chosen_work = strcmp(mode, "compute") == 0  ? compute
                : strcmp(unit, "avx2") == 0   ? divide_avx2
                : strcmp(unit, "avx512") == 0 ? divide_avx512
                                              : divide_scalar;
  pthread_t others[MAX_THREADS];
  double taken[MAX_THREADS], total = 0;
  for (long i = 1; i < threads; i++)
    if (pthread_create(&others[i], NULL, thread_time, &taken[i]) != 0)
      return 1;
  thread_time(&taken[0]);
  for (long i = 0; i < threads; i++) {
    if (i > 0)
      pthread_join(others[i], NULL);
    total += taken[i];
  }
  printf("%.1f\n", total / (double)threads);
  return 0;
}
