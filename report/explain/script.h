/* The Python calls above a fault, as frames. */
#ifndef REPORT_EXPLAIN_SCRIPT_H
#define REPORT_EXPLAIN_SCRIPT_H

#include "common/record.h"
#include "symbolize/frame.h"

/* Puts the record's, if it has any, before the first frame of the interpreter's own. */
void script_insert_frames(const struct fpe_record *record, frame_list *frames, arena *memory);

#endif
