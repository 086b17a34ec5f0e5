#include "matrix_elements/hosts/bad_events.h"

#include "matrix_elements/hosts/option_words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 5, MOST_SAVED = 1000 };

/* One event is one write, so that jobs may share the file. */
static bool event_save(const char *path, const bad_event_log *log, const fpe_me_replay *bad,
                       const char *cause) {
  FILE *file = fopen(path, "ae");
  if (!file)
    return false;
  fprintf(file, "# GPU event %" PRIu64 " %s: fpe-me eval '%s' --precision %s --gs %.17g\n",
          bad->event, cause, log->process, precision_names[bad->precision], bad->gs);
  for (int i = 0; i < 4 * bad->legs; i++)
    fprintf(file, "%.17g%c", bad->momenta[i], i + 1 < 4 * bad->legs ? ' ' : '\n');
  return fclose(file) == 0;
}

static void event_tell(const fpe_me_replay *bad, void *context) {
  bad_event_log *log = context;
  const size_t count = ++log->counts[bad->was_not_finite];
  if (count > MOST_SAVED)
    return;
  const char *path = getenv("FPE_ME_BAD_EVENTS");
  path = path && *path ? path : "gpu-bad-events.txt";
  const char *cause = bad->was_not_finite                     ? "gave a NaN or an infinity"
                      : bad->status == FPE_ME_EVENT_BAD_INPUT ? "has bad input"
                      : bad->status == FPE_ME_EVENT_SINGULAR  ? "is singular"
                                                              : "was out of range";
  const char *failure = event_save(path, log, bad, cause) ? NULL : strerror(errno);
  if (count == MOST_SHOWN + 1)
    fprintf(stderr, "%s: the GPU has more such events; the first %d go to %s\n", log->prefix,
            MOST_SAVED, path);
  if (count > MOST_SHOWN)
    return;
  fprintf(stderr, "%s: GPU event %" PRIu64 " %s; its replay on the CPU %s%s; %s %s%s%s\n",
          log->prefix, bad->event, cause,
          bad->is_clean ? "is clean" : "raises an exception, whose line `fpe run` shows",
          bad->status == FPE_ME_EVENT_RECOMPUTED ? ", and its value is used" : "",
          failure ? "cannot save it in" : "saved in", path, failure ? ": " : "",
          failure ? failure : "");
}

void bad_event_log_attach(bad_event_log *log, const char *process, fpe_me_options *options) {
  log->process = process;
  options->on_replay = event_tell;
  options->replay_context = log;
}
