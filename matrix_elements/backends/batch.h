/* The arrays of an fpe_me_batch, for code that treats them all alike.
 *
 * A batch owns nothing: its arrays, and those of a slice, are the caller's. */
#ifndef FPE_ME_BACKENDS_BATCH_H
#define FPE_ME_BACKENDS_BATCH_H

#include <fpe/me.h>

/* X(array, its items for each event). `legs` must be in scope. Wider items come first. */
#define BATCH_INPUTS(X)                                                                            \
  X(momenta, 4 * legs)                                                                             \
  X(gs, 1) X(helicity_random, 1) X(flow_random, 1) X(channels, 1) X(flow_channels, 1)
#define BATCH_OUTPUTS(X) X(values, 1) X(helicities, 1) X(flows, 1) X(statuses, 1)

#define SIGN_BIT 0x8000000000000000U

/* Checks the channels, of which the process has so many, and the random numbers. `first` events of
 * the caller's batch come before these. */
fpe_me_code batch_check(const fpe_me_batch *b, size_t channels, size_t first, fpe_me_error *error);

/* Gives an event a quiet NaN and a status. */
void event_flag(const fpe_me_batch *b, size_t event, fpe_me_status status);

/* At most `most` events from `first` on. */
static inline fpe_me_batch batch_slice(const fpe_me_batch *b, size_t legs, size_t first,
                                       size_t most) {
#define FROM_FIRST(array, items) .array = b->array ? b->array + (size_t)(items)*first : NULL,
  return (fpe_me_batch){.count = b->count - first < most ? b->count - first : most,
                        BATCH_INPUTS(FROM_FIRST) BATCH_OUTPUTS(FROM_FIRST)};
}

#endif
