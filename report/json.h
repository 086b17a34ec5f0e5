/* Reads back what json_write() wrote: a report, a baseline, or the finding stored with a record. */
#ifndef REPORT_JSON_H
#define REPORT_JSON_H

#include "report/report.h"

enum { JSON_SCHEMA = 1 };

typedef struct stored_report {
  LIST(finding) findings;
  string_list warnings;
  int64_t run_count;
  int64_t lost_count;
} stored_report;

/* Gives NULL, or a phrase that says what is wrong. Members that it does not know are passed over.
 */
const char *json_read(FILE *in, arena *memory, stored_report *stored);
const char *json_read_file(const char *path, arena *memory, stored_report *stored);

/* The least that json_read() needs to give the finding back. */
void json_store(const finding *found, FILE *out);

/* Writes a value on one line, and releases it. */
void json_put(struct json_t *value, FILE *out);

#endif
