/* Tells the user of a GPU's bad events, and saves them in the form that `fpe-me eval` reads. */
#ifndef FPE_ME_TEXT_REPLAY_H
#define FPE_ME_TEXT_REPLAY_H

#include "fpe/me.h"

/* It starts as zeros but for the prefix. */
typedef struct replay_log {
  const char *prefix;  /* of its lines on standard error */
  const char *process; /* read only when there is an event */
  size_t counts[2];    /* so that faults of the input cannot crowd out the GPU's own */
} replay_log;

/* Events are appended to $FPE_ME_BAD_EVENTS, or gpu-bad-events.txt in the working directory. */
void replay_log_attach(replay_log *log, const char *process, fpe_me_options *options);

#endif
