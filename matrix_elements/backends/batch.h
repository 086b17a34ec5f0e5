/* A batch as the back ends get it, and its arrays for code that treats them all alike.
 *
 * A batch owns nothing: its arrays, and those of a slice, are the caller's. */
#ifndef FPE_ME_BACKENDS_BATCH_H
#define FPE_ME_BACKENDS_BATCH_H

#include <fpe/me.h>

/* An fpe_me_batch and its fpe_me_extras, which say what the fields mean. */
typedef struct event_batch {
  size_t count;
  const double *momenta, *gs, *helicity_random, *flow_random, *channel_random;
  const int32_t *channels, *flow_channels;
  double *values, *shares, *flow_shares;
  int32_t *helicities, *flows, *chosen_channels;
  uint8_t *statuses;
  size_t momentum_stride, share_stride;
  const size_t *share_places; /* if not NULL, each event's place in a row of `shares` */
  int32_t shift;              /* the caller's indices are this much less than ours */
  bool gs_is_alpha_s, signs_by_helicity;
} event_batch;

/* X(array, its items for each event). `legs` must be in scope. Wider items come first. The plain
 * ones are an fpe_me_batch's. The shares are not listed, and momenta with a stride need care. */
#define PLAIN_INPUTS(X)                                                                            \
  X(momenta, 4 * legs)                                                                             \
  X(gs, 1) X(helicity_random, 1) X(flow_random, 1) X(channels, 1) X(flow_channels, 1)
#define PLAIN_OUTPUTS(X) X(values, 1) X(helicities, 1) X(flows, 1) X(statuses, 1)
#define BATCH_INPUTS(X) X(channel_random, 1) PLAIN_INPUTS(X)
#define BATCH_OUTPUTS(X)                                                                           \
  X(values, 1) X(chosen_channels, 1) X(helicities, 1) X(flows, 1) X(statuses, 1)

#define SIGN_BIT 0x8000000000000000U

/* Checks the channels, of which the process has so many, and the random numbers. `first` events of
 * the caller's batch come before these. */
fpe_me_code batch_check(const event_batch *b, size_t channels, size_t first, fpe_me_error *error);

/* Gives an event a quiet NaN and a status. */
void event_flag(const event_batch *b, size_t event, fpe_me_status status);

/* Whether the single-diagram weights must be computed. */
static inline bool batch_weighs_channels(const event_batch *b) {
  return b->channels || b->shares || b->channel_random;
}

/* Where number `i` of an event's [legs][4] momenta is. */
static inline const double *batch_component(const event_batch *b, size_t legs, size_t event,
                                            size_t i) {
  return b->momenta + (b->momentum_stride ? (i % 4 * legs + i / 4) * b->momentum_stride + event
                                          : 4 * legs * event + i);
}

/* At most `most` events from `first` on, of a batch without `share_places`. */
static inline event_batch batch_slice(const event_batch *b, size_t legs, size_t first,
                                      size_t most) {
  event_batch slice = *b;
  slice.count = b->count - first < most ? b->count - first : most;
#define FROM_FIRST(array, items)                                                                   \
  slice.array = b->array ? b->array + (b->momentum_stride ? 1 : (size_t)(items)) * first : NULL;
  BATCH_INPUTS(FROM_FIRST)
  BATCH_OUTPUTS(FROM_FIRST)
  FROM_FIRST(shares, 1)
  FROM_FIRST(flow_shares, 1)
  return slice;
}

#endif
