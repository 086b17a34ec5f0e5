/* The origins that a job's processes have entered: in the record, and in the job's ledgers. */
#ifndef REPORT_EXPLAIN_UNSET_ORIGINS_H
#define REPORT_EXPLAIN_UNSET_ORIGINS_H

#include "common/record.h"
#include "symbolize/frame.h"

typedef struct known_origin {
  uint64_t id;
  enum fpe_origin_source source;
  bool is_foreign; /* only another process has made it */
  frame_list frames;
} known_origin;

typedef LIST(known_origin) origin_list;

/* Up to `most` distinct origins that a value with this clue could have, in `memory`. A ledger that
 * cannot be read is passed over. */
origin_list origins_find(const struct fpe_record *record, struct fpe_poison_clue clue, size_t most,
                         arena *memory);

#endif
