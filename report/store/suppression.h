/* Rules that excuse findings. docs/suppressions.md has the syntax. */
#ifndef REPORT_STORE_SUPPRESSION_H
#define REPORT_STORE_SUPPRESSION_H

#include "report/finding.h"

#include <stdio.h>

typedef struct suppression {
  const char *description; /* "invalid:probe (fpe.supp:3)" */
  finding_kind kind;       /* KIND_OTHER for any */
  bool only_discarded;
  unsigned targets; /* what the pattern is compared with: bits that are suppression.c's own */
  const char *pattern;
  int64_t first_line, last_line; /* 0 for any */
  int64_t largest_count;         /* 0 for no limit */
} suppression;

typedef LIST(suppression) suppression_list;

/* Each appends the sound rules, prints "NAME:LINE: what is wrong" to `errors` (if it is not NULL)
 * for each other line, and gives whether all were sound. */
bool suppressions_parse(FILE *in, const char *name, arena *memory, suppression_list *rules,
                        FILE *errors);
bool suppressions_read(const char *path, arena *memory, suppression_list *rules, FILE *errors);

bool suppression_matches(const suppression *rule, const finding *found);

/* Marks the finding with the first rule that matches, unless one has already. */
void suppressions_apply(suppression_list rules, finding *found);

/* Whether a library does this on purpose, to learn how the machine's arithmetic behaves. */
bool finding_is_deliberate_probe(const finding *found, arena *memory);

#endif
