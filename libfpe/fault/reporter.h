// The faulting process's end of common/channel.h. Async-signal-safe; calls must not overlap.
#ifndef LIBFPE_FAULT_REPORTER_H
#define LIBFPE_FAULT_REPORTER_H

#include "common/channel.h"

#include <ucontext.h>

// Starts `fpe SUBCOMMAND`, unseen by the program, and gives the socket to it or -1. A record, if
// there is one, says best where this library is. The second closes the socket, and waits.
int reporter_start(const struct fpe_record *record, const char *subcommand);
void reporter_finish(int channel, bool has_failed);

// Starts the reporter on `record` and serves it. Returns false if it gave no decision.
bool reporter_consult(const struct fpe_greeting *greeting, const struct fpe_record *record,
                      ucontext_t *context, struct fpe_decision *decision);

// Why the last consultation gave no decision, as words that follow "The fpe command".
const char *reporter_failure(void);

// Prints what is known without the reporter: the module, build ID and offset of each frame.
// `raised` is a set of exceptions; `path` is the stored record, or "". `may_be_suppressed` says
// that the program runs on for that reason.
void fallback_print(const struct fpe_record *record, unsigned raised, const char *path,
                    bool may_be_suppressed);

#endif
