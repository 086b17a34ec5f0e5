/* The kinds of finding. */
#ifndef REPORT_KIND_H
#define REPORT_KIND_H

#include <stdbool.h>

typedef struct finding_kind {
  const char *name;
  const char *description; /* a sentence */
  bool can_resume;         /* the program can run on past it, so it can be suppressed */
} finding_kind;

/* Ends with a NULL name. */
extern const finding_kind finding_kinds[];

const finding_kind *kind_find(const char *name); /* NULL if there is none */

#endif
