/* Streams the events of a process from text, one a line, or from a Les Houches event file.
 *
 * The file, its name and the subprocesses stay the caller's. */
#ifndef FPE_ME_EVENT_READER_H
#define FPE_ME_EVENT_READER_H

#include "matrix_elements/base/lines.h"

enum { EVENT_MAX_PARTICLES = 500 }; /* the standard's MAXNUP */

typedef enum event_result {
  EVENT_READ,
  EVENT_OF_OTHER_PROCESS, /* `error` names it, and reading may go on */
  EVENT_NONE_LEFT,
  EVENT_MALFORMED
} event_result;

typedef struct event_reader {
  const fpe_me_subprocesses *subprocesses;
  enum { FORMAT_UNKNOWN, FORMAT_TEXT, FORMAT_LES_HOUCHES } format;
  bool in_header, in_root;
  size_t line;       /* on which the last event starts */
  size_t subprocess; /* the last event's */
  double alpha_s;    /* the last Les Houches event's AQCDUP */
  fpe_me_particle particles[EVENT_MAX_PARTICLES];
  line_reader lines;
} event_reader;

void event_reader_start(event_reader *reader, FILE *file, const char *name,
                        const fpe_me_subprocesses *subprocesses);

/* Writes the next event's momenta in the order of its subprocess's legs. */
event_result event_reader_next(event_reader *reader, double *momenta, fpe_me_error *error);

#endif
