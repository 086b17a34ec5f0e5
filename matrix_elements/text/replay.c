#include "matrix_elements/text/replay.h"

#include "matrix_elements/text/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 5, MOST_SAVED = 1000 };

/* One event is one write, so that jobs may share the file. */
static bool event_save(const char *path, const replay_log *log, const fpe_me_replay *replay,
                       const char *cause) {
  FILE *file = fopen(path, "ae");
  if (!file)
    return false;
  fprintf(file, "# GPU event %" PRIu64 " %s: fpe-me eval '%s' --precision %s --gs %.17g\n",
          replay->event, cause, log->process, precision_names[replay->precision], replay->gs);
  for (int i = 0; i < 4 * replay->legs; i++)
    fprintf(file, "%.17g%c", replay->momenta[i], i + 1 < 4 * replay->legs ? ' ' : '\n');
  return fclose(file) == 0;
}

static void replay_tell(const fpe_me_replay *replay, void *context) {
  replay_log *log = context;
  const size_t count = ++log->counts[replay->was_not_finite];
  if (count > MOST_SAVED)
    return;
  const char *path = getenv("FPE_ME_BAD_EVENTS");
  path = path && *path ? path : "gpu-bad-events.txt";
  const char *cause = replay->was_not_finite                     ? "gave a NaN or an infinity"
                      : replay->status == FPE_ME_EVENT_BAD_INPUT ? "has bad input"
                      : replay->status == FPE_ME_EVENT_SINGULAR  ? "is singular"
                                                                 : "was out of range";
  const char *failure = event_save(path, log, replay, cause) ? NULL : strerror(errno);
  if (count == MOST_SHOWN + 1)
    fprintf(stderr, "%s: the GPU has more such events; the first %d go to %s\n", log->prefix,
            MOST_SAVED, path);
  if (count > MOST_SHOWN)
    return;
  fprintf(stderr, "%s: GPU event %" PRIu64 " %s; its replay on the CPU %s%s; %s %s%s%s\n",
          log->prefix, replay->event, cause,
          replay->is_clean ? "is clean" : "raises an exception, whose line `fpe run` shows",
          replay->status == FPE_ME_EVENT_RECOMPUTED ? ", and its value is used" : "",
          failure ? "cannot save it in" : "saved in", path, failure ? ": " : "",
          failure ? failure : "");
}

void replay_log_attach(replay_log *log, const char *process, fpe_me_options *options) {
  log->process = process;
  options->on_replay = replay_tell;
  options->replay_context = log;
}
