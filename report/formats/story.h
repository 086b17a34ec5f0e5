/* The words for origins and stories. Results live in `memory`. */
#ifndef REPORT_FORMATS_STORY_H
#define REPORT_FORMATS_STORY_H

#include "report/report.h"

/* "made in ratio at a.c:7", "read from u in wind.nc, in main at a.c:9". */
const char *word_origin(arena *memory, const finding_origin *origin);

/* Adds the sentences that say where a finding's NaN or infinity is from, and where its own went. */
void word_story(arena *memory, const report *all, const finding *found, string_list *lines);

#endif
