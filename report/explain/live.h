/* The faulting process, as the symbolizer reads it while it waits for the decision. */
#ifndef REPORT_EXPLAIN_LIVE_H
#define REPORT_EXPLAIN_LIVE_H

#include "common/record.h"
#include "symbolize/activation.h"

/* `channel` is the descriptor of common/channel.h. The result lives in `memory`. */
const machine *live_attach(const struct fpe_record *record, int channel, bool seeks_specials,
                           arena *memory);

#endif
