/* The writers: one file for each format, and one row in the table of formats.c. */
#ifndef REPORT_FORMATS_FORMATS_H
#define REPORT_FORMATS_FORMATS_H

#include "report/report.h"

#include <stdio.h>

typedef struct report_format {
  const char *name;
  void (*write)(const report *all, FILE *out);
  bool (*write_beside)(const report *all); /* or NULL; false, after a message, if it cannot */
} report_format;

/* "text", "json", "sarif", "junit", "github" or "html". NULL for any other name. */
const report_format *report_format_find(const char *name);

/* In colour if `out` is a terminal and NO_COLOR is not set. */
void text_write(const report *all, FILE *out);

/* For the end of a run: as text_write(), but only a line for a finding that was shown already,
 * and nothing at all if there is nothing to say. */
void text_write_unshown(const report *all, FILE *out);

/* One finding, in a single write, so that the reports of several processes do not mix. */
void text_write_finding(const report *all, const finding *found, FILE *out);

/* The same with no colour, as the body of a message in another format. */
const char *text_of_finding(const report *all, const finding *found, arena *memory);

void json_write(const report *all, FILE *out);
void sarif_write(const report *all, FILE *out);
void junit_write(const report *all, FILE *out);
void html_write(const report *all, FILE *out);
void github_write(const report *all, FILE *out);

/* Appends a job summary to the file that GITHUB_STEP_SUMMARY names, if it is set. */
bool github_write_summary(const report *all);

#endif
