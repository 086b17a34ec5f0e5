/* The kinds of finding. */
#ifndef REPORT_KIND_H
#define REPORT_KIND_H

#include <stdbool.h>

typedef enum finding_kind {
  KIND_OTHER, /* not set yet, or one that only a later release knows */
  KIND_INVALID,
  KIND_DIVIDE_BY_ZERO,
  KIND_OVERFLOW,
  KIND_UNDERFLOW,
  KIND_DENORMAL,
  KIND_INEXACT,
  KIND_INTEGER_DIVIDE,
  KIND_SEGV,
  KIND_STACK_OVERFLOW,
  KIND_BUS,
  KIND_ILLEGAL_INSTRUCTION,
  KIND_ABORT,
  KIND_FORTRAN_RUNTIME,
  KIND_STOP,
  KIND_PRINTED,
  KIND_TIMEOUT,
  KIND_TERMINATED,
  KIND_STALE_LANES,
  KIND_HOISTED_DIVISION,
  KIND_HOISTED_ROOT,
  KIND_FLUSH_TO_ZERO,
  KIND_COUNT
} finding_kind;

typedef struct kind_row {
  const char *name;
  const char *description; /* a sentence */
  bool can_resume;         /* the program can go on as it would have, so it can be suppressed */
} kind_row;

/* KIND_OTHER's row is empty. */
extern const kind_row kind_rows[KIND_COUNT];

/* KIND_OTHER if no kind has the name. */
finding_kind kind_find(const char *name);

#endif
