/* Each way to use fpe/robust.h, behind one interface. ways.c is built with the compiler and flags
 * under test, and check.c, which judges it, always without optimisation. */
#ifndef LIBFPE_TESTS_ROBUST_WAYS_H
#define LIBFPE_TESTS_ROBUST_WAYS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { LANES = 32, MOST_WEIGHTS = 5, FALLBACK = -7 };
enum { IS_NAN = 1, IS_INF = 2, IS_FINITE = 4, IS_SAME_AS_FIRST = 8 };

/* Every array has LANES numbers of lane_size bytes, and `cumulative` has `count` such rows. */
typedef struct way {
  const char *name;
  size_t lane_size;
  void (*classify)(int *out, const void *x);
  void (*divide)(void *out, const void *a, const void *b);
  void (*root)(void *out, const void *x);
  void (*choose)(int *out, const void *cumulative, int count, const void *random);
} way;

extern const way ways[]; /* ends with a NULL name */

/* Gives (x + 2^140) - 2^140, with a barrier that must keep -ffast-math from making that x. */
long double absorb(long double x);

#ifdef __cplusplus
}
#endif

#endif
