/* Stores and reads what runs leave behind. */
#ifndef REPORT_STORE_FOLDER_H
#define REPORT_STORE_FOLDER_H

#include "report/report.h"

/* Each folder with this beginning is one run of a repeated command. */
#define RUN_PREFIX "run-"

/* Stores a finding beside its record, whole or not at all. False if it cannot, or if the path is
 * empty. */
bool finding_store(const finding *found, const char *record_path, arena *memory);

/* Merges into `all` the findings under each path, which is a folder, a record or a JSON report.
 * Then applies the suppressions file, if not NULL, lists the unused rules, and sorts. A damaged
 * record becomes a warning. Gives false, after a message on standard error, if one of the paths
 * themselves or the suppressions cannot be read. */
bool report_load(report *all, const char *const *paths, size_t count, const char *suppressions);

/* What report_load() does for a folder that is marked as lacking something. */
void report_note_loss(report *all, const char *folder);

/* Marks the findings that an earlier JSON report has too, and lists those that are gone. Gives
 * NULL, or a phrase that says what is wrong with the file. */
const char *report_compare(report *all, const char *baseline);

#endif
