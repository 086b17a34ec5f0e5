/* The cost of each helper in fpe/robust.h, beside the plain code and beside plain volatile:
 *
 *   cc -O3 -march=native -fno-math-errno -fno-trapping-math -Ilibfpe/include bench/robust_cost.c
 * -lm
 *
 * With those flags the compiler is free to vectorise the plain code, as it does in the faults. */
#include <fpe/robust.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef REAL
#define REAL double
#endif
typedef REAL real;
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define EITHER(name) _Generic((real)0, float : name##f, double : name)

enum { COUNT = 512, WEIGHTS = 6, PASSES = 400, TRIES = 25, FORMS = 4 };

/* Not static, so that the compiler must take their contents as unknown and their stores as used. */
real a[COUNT], b[COUNT], random_numbers[COUNT], results[COUNT];
real by_weight[WEIGHTS][COUNT], by_event[COUNT][WEIGHTS];
int integers[COUNT];

#define EACH for (int i = 0; i < COUNT; i++)
#define KERNEL(name) __attribute__((noinline)) static void name(void)

/* clang-format off */
KERNEL(isnan_plain) { EACH integers[i] = isnan(a[i]) != 0; }
KERNEL(isnan_volatile) { EACH { volatile real x = a[i]; integers[i] = x != x; } }
KERNEL(isnan_helper) { EACH integers[i] = fpe_isnan(a[i]); }

KERNEL(barrier_plain) { EACH results[i] = a[i] * b[i]; }
KERNEL(barrier_volatile) { EACH { volatile real x = b[i]; results[i] = a[i] * x; } }
KERNEL(barrier_helper) { EACH { real x = b[i]; FPE_BARRIER(x); results[i] = a[i] * x; } }

KERNEL(div_plain) { EACH { real x = a[i], y = b[i]; results[i] = y != 0 ? x / y : 0; } }
KERNEL(div_volatile) { EACH { volatile real y = b[i]; results[i] = y != 0 ? a[i] / y : 0; } }
KERNEL(div_helper) { EACH results[i] = EITHER(fpe_safe_div)(a[i], b[i], 0); }
KERNEL(div_lanes) { EITHER(fpe_safe_div_lanes)(results, a, b, 0, COUNT); }

KERNEL(sqrt_plain) { EACH results[i] = a[i] > 0 ? EITHER(sqrt)(a[i]) : 0; }
KERNEL(sqrt_volatile) { EACH { volatile real x = a[i]; results[i] = x > 0 ? EITHER(sqrt)(x) : 0; } }
KERNEL(sqrt_helper) { EACH results[i] = EITHER(fpe_safe_sqrt)(a[i]); }
KERNEL(sqrt_lanes) { EITHER(fpe_safe_sqrt_lanes)(results, a, COUNT); }

#define CHOOSE_WITH(flag_type) \
  EACH for (int k = 0; k < WEIGHTS; k++) { \
    flag_type is_hit = random_numbers[i] < by_weight[k][i] / by_weight[WEIGHTS - 1][i]; \
    if (is_hit) { integers[i] = k; break; } \
  }
KERNEL(choose_plain) { CHOOSE_WITH(int) }
KERNEL(choose_volatile) { CHOOSE_WITH(volatile int) }
KERNEL(choose_helper) { EACH integers[i] = EITHER(fpe_choose)(by_event[i], WEIGHTS, random_numbers[i]); }
KERNEL(choose_lanes) { EITHER(fpe_choose_lanes)(integers, by_weight[0], WEIGHTS, random_numbers, COUNT); }
/* clang-format on */

static const struct {
  const char *name;
  void (*forms[FORMS])(void);
} rows[] = {
    {"NaN test", {isnan_plain, isnan_volatile, isnan_helper, NULL}},
    {"Barrier in a product", {barrier_plain, barrier_volatile, barrier_helper, NULL}},
    {"Division", {div_plain, div_volatile, div_helper, div_lanes}},
    {"Square root", {sqrt_plain, sqrt_volatile, sqrt_helper, sqrt_lanes}},
    {"Choice among 6", {choose_plain, choose_volatile, choose_helper, choose_lanes}},
};

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double best_time(void (*volatile kernel)(void)) {
  double best = INFINITY;
  for (int try = 0; try < TRIES; try++) {
    double start = nanoseconds();
    for (int pass = 0; pass < PASSES; pass++)
      kernel();
    best = fmin(best, (nanoseconds() - start) / (PASSES * COUNT));
  }
  return best;
}

int main(void) {
  EACH {
    a[i] = (real)(i % 64 ? 1 + drand48() : -1);
    b[i] = (real)(i % 64 ? 1 + drand48() : 0);
    random_numbers[i] = (real)drand48();
    for (int k = 0; k < WEIGHTS; k++)
      by_weight[k][i] = by_event[i][k] = (real)(k + drand48());
  }
  printf(
      "| ns a %s | Unguarded | `volatile` | Helper | Helper for lanes |\n|---|--:|--:|--:|--:|\n",
      sizeof(real) == sizeof(float) ? "float" : "double");
  for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
    printf("| %s |", rows[row].name);
    for (int form = 0; form < FORMS; form++)
      if (rows[row].forms[form])
        printf(" %.2f |", best_time(rows[row].forms[form]));
      else
        printf(" |");
    putchar('\n');
  }
}
