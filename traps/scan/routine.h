/* The functions of libm, libquadmath and the compiler's runtime that stand for one operation in the
 * user's source. */
#ifndef TRAPS_SCAN_ROUTINE_H
#define TRAPS_SCAN_ROUTINE_H

#include <stdbool.h>
#include <stddef.h>

enum { MOST_PARTS = 4 };

typedef enum precision {
  PRECISION_FLOAT,
  PRECISION_DOUBLE,
  PRECISION_X87,
  PRECISION_QUAD
} precision;

typedef struct routine {
  char name[32];      /* as the linker knows it */
  char stem[16];      /* "log" for logf and clogq; "/" for __divdc3 */
  const char *phrase; /* with A and B for the arguments; NULL if it is written as a call */
  precision precision;
  int argument_count;
  int lane_count;  /* for one of Intel's vector functions (SVML); or else 0 */
  bool is_complex; /* each argument then has two parts */
} routine;

/* False for any other name. */
bool routine_find(const char *name, routine *found);

/* Whether its result is one number of its own precision, in the first vector register. */
bool routine_returns_vector(const routine *called);

size_t precision_size(precision of);
__float128 precision_load(precision of, const void *bytes);
void precision_store(precision of, __float128 value, void *bytes);

/* Computes it here, and gives the exceptions that this raises, as <fenv.h> has them. Gives -1 for
 * one that cannot be computed here, as none on complex numbers can. */
int routine_compute(const routine *called, __float128 a, __float128 b, __float128 *result);

#endif
