/* Tells the user of a GPU's bad events, and saves them in the form that `fpe-me eval` reads. */
#ifndef FPE_ME_HOSTS_BAD_EVENTS_H
#define FPE_ME_HOSTS_BAD_EVENTS_H

#include "fpe/me.h"

/* It starts as zeros but for the prefix. */
typedef struct bad_event_log {
  const char *prefix;  /* of its lines on standard error */
  const char *process; /* read only when there is an event */
  size_t counts[2];    /* so that faults of the input cannot crowd out the GPU's own */
} bad_event_log;

/* Events are appended to $FPE_ME_BAD_EVENTS, or gpu-bad-events.txt in the working directory. */
void bad_event_log_attach(bad_event_log *log, const char *process, fpe_me_options *options);

#endif
