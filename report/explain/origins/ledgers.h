/* The origins that a job's processes have entered: in the record, and in the job's ledgers. Results
 * live in `memory`. A ledger that cannot be read is passed over. */
#ifndef REPORT_EXPLAIN_ORIGINS_LEDGERS_H
#define REPORT_EXPLAIN_ORIGINS_LEDGERS_H

#include "common/record.h"
#include "symbolize/frame.h"

typedef struct known_origin {
  uint64_t id;
  enum fpe_origin_source source;
  bool is_foreign; /* it is poison, and only another process has made it */
  frame_list frames;
  const char *file, *variable; /* or NULL */
  int32_t rank;                /* or -1 */
} known_origin;

typedef LIST(known_origin) origin_list;

/* Up to `most` distinct origins that poison with this clue could have, or a NaN with this tag. */
origin_list origins_of_poison(const struct fpe_record *record, struct fpe_poison_clue clue,
                              size_t most, arena *memory);
origin_list origins_of_tag(const struct fpe_record *record, struct fpe_special nan, size_t most,
                           arena *memory);

#endif
