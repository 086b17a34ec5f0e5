/* Stories: the findings that have one cause, and whether that has reached the output. */
#ifndef REPORT_STORY_H
#define REPORT_STORY_H

#include "report/report.h"

/* Sets each finding's `story` afresh, from the origins of all. */
void stories_tell(report *all);

#endif
