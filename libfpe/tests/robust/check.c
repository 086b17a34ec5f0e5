/* Judges ways.c by plain C arithmetic: the same bits, and no exception that plain C would not raise
 * on the lanes that count. It needs no test library, so that it can be cross-compiled. */
#include "ways.h"

#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 400, WATCHED = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

typedef union lanes {
  float floats[MOST_WEIGHTS * LANES];
  double doubles[MOST_WEIGHTS * LANES];
  unsigned char bytes[sizeof(double) * MOST_WEIGHTS * LANES];
} lanes;

static const way *current;
static int failures;

static void expect(int holds, const char *what, int lane) {
  if (!holds && failures++ < 20)
    printf("%s: %s is wrong in lane %d\n", current->name, what, lane);
}

static uint64_t draw(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 20;
}

static int is_float(void) {
  return current->lane_size == sizeof(float);
}

static double get(const lanes *array, int e) {
  return is_float() ? array->floats[e] : array->doubles[e];
}

/* Rounding a double quotient or root of floats gives the correctly rounded float. */
static void set(lanes *array, int e, double value) {
  if (is_float())
    array->floats[e] = (float)value;
  else
    array->doubles[e] = value;
}

static uint64_t bits(const lanes *array, int e) {
  uint64_t word = 0;
  memcpy(&word, array->bytes + e * current->lane_size, current->lane_size);
  return word;
}

static void set_signalling(lanes *array, int e) {
  uint64_t word = (is_float() ? 0x7f800001 : 0x7ff0000000000001) + draw() % 2;
  memcpy(array->bytes + e * current->lane_size, &word, current->lane_size);
}

static double ordinary(void) {
  return ((double)(draw() % 2001) - 1000) / 7;
}

static double special(void) {
  double tiny = is_float() ? 1e-40 : 1e-310, huge = is_float() ? 3e38 : 1e308;
  const double values[] = {0, 0, 1, tiny, huge, INFINITY, NAN};
  return copysign(values[draw() % (sizeof values / sizeof *values)], ordinary());
}

/* Most rounds have few odd lanes, so that one exception does not hide another. */
static void fill(lanes *array, int round) {
  for (int e = 0; e < LANES; e++)
    set(array, e, draw() % (round % 4 ? LANES : 2) ? ordinary() : special());
}

static int take_exceptions(void) {
  int raised = fetestexcept(WATCHED);
  feclearexcept(FE_ALL_EXCEPT);
  return raised;
}

static void expect_same(const lanes *got, const lanes *wanted, const char *what) {
  for (int e = 0; e < LANES; e++)
    expect(bits(got, e) == bits(wanted, e) || (isnan(get(got, e)) && isnan(get(wanted, e))), what,
           e);
}

static void check_classify(int round) {
  lanes x;
  int got[LANES];
  fill(&x, round);
  set_signalling(&x, 0);
  set_signalling(&x, 1);
  take_exceptions();
  current->classify(got, &x);
  expect(!take_exceptions(), "the exception of a test", 0);
  for (int e = 0; e < LANES; e++) {
    int wanted = isnan(get(&x, e)) ? IS_NAN : isinf(get(&x, e)) ? IS_INF : IS_FINITE;
    expect(got[e] == wanted + (bits(&x, e) == bits(&x, 0)) * IS_SAME_AS_FIRST, "a test", e);
  }
}

static void check_divide(int round) {
  lanes a, b, got, wanted;
  fill(&a, round);
  fill(&b, round);
  set(&b, round % LANES, 0);
  set_signalling(&a, round % LANES);
  take_exceptions();
  for (int e = 0; e < LANES; e++)
    set(&wanted, e, get(&b, e) == 0 ? FALLBACK : get(&a, e) / get(&b, e));
  int allowed = take_exceptions();
  current->divide(&got, &a, &b);
  expect(take_exceptions() == allowed, "the exception of a division", 0);
  expect_same(&got, &wanted, "a quotient");
}

static void check_root(int round) {
  lanes x, got, wanted;
  fill(&x, round);
  for (int e = 0; e < LANES; e++)
    set(&wanted, e, signbit(get(&x, e)) && !isnan(get(&x, e)) ? 0 : sqrt(get(&x, e)));
  take_exceptions();
  current->root(&got, &x);
  expect(!take_exceptions(), "the exception of a root", 0);
  expect_same(&got, &wanted, "a root");
}

static int choice(const lanes *cumulative, int count, int e, double random) {
  double total = count ? get(cumulative, (count - 1) * LANES + e) : 0;
  if (!isfinite(total) || total <= 0)
    return -1;
  for (int i = 0;; i++) {
    lanes share;
    set(&share, 0, get(cumulative, i * LANES + e) / total);
    if (get(&share, 0) > random || get(cumulative, i * LANES + e) == total)
      return i;
  }
}

/* Small whole weights and random numbers in eighths make ties common. */
static void check_choose(int round) {
  lanes cumulative, random;
  int count = round % (MOST_WEIGHTS + 1), got[LANES];
  for (int e = 0; e < LANES; e++) {
    double sum = 0, scale = draw() % 4 ? 1 : special();
    for (int i = 0; i < count; i++) {
      sum += (double)(draw() % 2 * (draw() % 4));
      set(&cumulative, i * LANES + e, sum * scale);
    }
    set(&random, e, (double)(draw() % 9) / 8);
  }
  take_exceptions();
  current->choose(got, &cumulative, count, &random);
  expect(!take_exceptions(), "the exception of a choice", 0);
  for (int e = 0; e < LANES; e++)
    expect(got[e] == choice(&cumulative, count, e, get(&random, e)), "a choice", e);
}

int main(void) {
  int count = 0;
  for (current = ways; current->name; current++, count++)
    for (int round = 0; round < ROUNDS; round++) {
      check_classify(round);
      check_divide(round);
      check_root(round);
      check_choose(round);
    }
  current = ways;
  expect(absorb(1) == 0, "the barrier", 0);
  printf("%d ways, %d failures\n", count, failures);
  return failures > 0;
}
