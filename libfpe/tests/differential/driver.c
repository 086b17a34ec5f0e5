#include "driver.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

enum { KINDS = 5, FLUSHES = 0x8040 };

__extension__ typedef unsigned __int128 bits;

static uint64_t digest;

void digest_add(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    digest = (digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3 + 1;
}

unsigned choose(unsigned index, unsigned slot, unsigned count) {
  uint64_t hash = ((uint64_t)index << 32 | slot) * 0x9e3779b97f4a7c15 + 1;
  hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
  return (unsigned)(hash >> 32) % count;
}

void special_write(void *to, unsigned width, unsigned which) {
  const unsigned exponent_width = width == 16 ? 5 : width == 32 ? 8 : width == 64 ? 11 : 15;
  const unsigned fraction_width = width - 1 - exponent_width - (width == 80);
  const unsigned top = (1U << exponent_width) - 1, one = top / 2;
  const bits half = (bits)1 << (fraction_width - 1), full = 2 * half - 1;
  const struct {
    unsigned exponent;
    bits fraction;
  } values[SPECIAL_COUNT / 2] = {
      {0, 0},          {0, 0},        {0, 1},          {0, half},
      {1, 0},          {1, full / 3}, {one - 1, 0},    {one, 0},
      {one + 1, half}, {one + 13, 0}, {top - 1, full}, {top - 1, full},
      {top, 0},        {top, half},   {top, 1},        {one + one / 2 + 2, full / 5}};
  const unsigned exponent = values[which / 2].exponent;
  const bits value = (bits)(which % 2 << exponent_width | exponent)
                         << (width - 1 - exponent_width) |
                     (bits)(width == 80 && exponent) << 63 | values[which / 2].fraction;
  memcpy(to, &value, width / 8);
}

static void modes_set(unsigned index) {
  static const int roundings[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
  const unsigned mode = choose(index, 1000, 8);
  if (mode < 3)
    fesetround(roundings[mode]);
  if (mode == 3)
    _mm_setcsr(_mm_getcsr() | FLUSHES);
}

// Each case runs with the flags clear, and again with those that the cases before it have left.
static void cases_run(size_t trial, unsigned count) {
  unsigned raised[KINDS] = {0};
  int first[KINDS] = {-1, -1, -1, -1, -1};
  for (unsigned pass = 0; pass < 2; pass++)
    for (unsigned index = 0; index < count; index++) {
      if (pass == 0 || index % 8 == 0)
        fesetenv(FE_DFL_ENV);
      if (pass == 0)
        modes_set(index);
      const unsigned flags = trial_run(trial, index, false);
      digest_add(&flags, sizeof flags);
      for (int kind = 0; pass == 0 && kind < KINDS; kind++)
        if ((flags >> kind & 1) && raised[kind]++ == 0)
          first[kind] = (int)index;
    }
  printf("%zu %016lx", trial, digest);
  for (int kind = 0; kind < KINDS; kind++)
    printf(" %u:%d", raised[kind], first[kind]);
  printf("\n");
}

static void healthy_run(void) {
  volatile long double x = 1;
  for (int i = 0; i < 1000000; i++)
    x = x * 1.0000001L;
}

int main(int count, char **arguments) {
  if (count != 3)
    return 2;
  const bool is_last = strstr(arguments[2], "last");
  if (strstr(arguments[2], "warm"))
    healthy_run();
  char line[64];
  setvbuf(stdin, NULL, _IONBF, 0); // or else a child's exit moves the offset
  while (fgets(line, sizeof line, stdin)) {
    char *rest;
    const size_t trial = strtoul(line, &rest, 10);
    fflush(stdout);
    if (fork() == 0) {
      if (is_last) {
        const unsigned index = (unsigned)strtoul(rest, NULL, 10);
        modes_set(index);
        trial_run(trial, index, true);
        printf("%zu %016lx\n", trial, digest);
      } else {
        cases_run(trial, (unsigned)strtoul(arguments[1], NULL, 10));
      }
      return 0;
    }
    int status;
    if (wait(&status) < 0 || status)
      printf("%zu signal-%d\n", trial, WTERMSIG(status));
  }
}
