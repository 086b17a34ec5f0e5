/* Reads back what json_write() wrote: a report or a baseline. Also stores a finding with its
 * record. */
#ifndef REPORT_FORMATS_JSON_H
#define REPORT_FORMATS_JSON_H

#include "report/report.h"

#include <stdio.h>

enum { JSON_SCHEMA = 1 };

typedef struct stored_report {
  LIST(finding) findings;
  string_list warnings;
  passed_list passed_over;
  int64_t run_count;
  int64_t lost_count;
  int64_t gap_count;
} stored_report;

/* Gives NULL, or a phrase that says what is wrong. Members that it does not know are passed over.
 */
const char *json_read(FILE *in, arena *memory, stored_report *stored);
const char *json_read_file(const char *path, arena *memory, stored_report *stored);

/* The file beside a record has two lines: a report of its one finding, and then the variables of
 * each frame. Those are most of the bytes, and are wanted from only one process of each site. */
void json_store(const finding *found, FILE *out);
const char *json_load(const char *path, arena *memory, finding *found);
const char *json_load_variables(const char *path, arena *memory, frame_list frames);

/* Writes a value on one line, and releases it. Gives the length of the text. */
size_t json_put(struct json_t *value, FILE *out);

#endif
