/* A set of findings, merged by site, and what else the user must know about a run. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "report/finding.h"
#include "report/passed.h"

typedef struct report {
  arena *memory;
  LIST(finding) findings;
  string_list warnings; /* sentences: a damaged record, a program that could not be watched */
  passed_list passed_over;
  string_list unused_suppressions;
  LIST(finding) gone; /* in the baseline, and not found now */
  bool has_baseline;
  bool has_stories;    /* it has been sorted, so its findings know of one another */
  int64_t run_count;   /* more than 1 if the command was repeated */
  bool is_in_run;      /* what is being added belongs to run number `run_count` */
  size_t lost_count;   /* of records that could not be stored or read */
  size_t gap_count;    /* of the times that something was not watched; `warnings` says what */
  const char *root;    /* the repository, for relative paths; NULL to look for it */
  bool is_full;        /* text has every frame and variable, and suppressed findings too */
  struct json_t *seen; /* report.c's hash table, and the memory for making its keys */
  arena *scratch;
} report;

report *report_create(void);
void report_destroy(report *all);

/* Adds a copy of a completed finding, whose strings and lists must live in `all->memory`. One with
 * the same site and stack as an earlier one is merged into it. Gives the finding in the report,
 * which stays at that address until the next call. */
finding *report_add(report *all, const finding *found);

/* Merges each suppressed, discarded finding into that of the same site with a graver verdict, if
 * there is one. No finding may be added afterwards. */
void report_revoke_excuses(report *all);

/* A set of texts: whether the one that the format gives is new. It is not from then on. */
__attribute__((format(printf, 2, 3))) bool report_is_first(report *all, const char *format, ...);

/* Adds a sentence to `warnings`, unless it is already there. */
__attribute__((format(printf, 2, 3))) void report_warn(report *all, const char *format, ...);

/* Puts what matters most first, and otherwise the earliest; a story stays together. Nothing may be
 * added afterwards. */
void report_sort(report *all);

/* How many findings are neither suppressed nor in the baseline, or were lost. */
size_t report_count_failures(const report *all);

#endif
