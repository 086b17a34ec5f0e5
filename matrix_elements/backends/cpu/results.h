/* Results and choices out of tiles. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_RESULTS_H
#define FPE_ME_BACKENDS_CPU_RESULTS_H

#include "matrix_elements/backends/cpu/events.h"

#include <float.h>

KERNEL_INLINE lane_ints ints_load(const int32_t *first) {
  lane_ints x;
  memcpy(&x, first, sizeof x);
  return x;
}

KERNEL_INLINE void ints_store(int32_t *first, lane_ints x) {
  memcpy(first, &x, sizeof x);
}

KERNEL_INLINE bool is_uniform(lane_ints x) {
  return !truth_any(CONVERT(x ^ LANE(x, 0), truth) != 0);
}

#define SLOT_READ(object) (object)

/* Each lane's flows as bits, or where its row starts in a table. */
typedef struct flow_row {
  lane_ints own;
  const uint8_t *table;
  bool is_bits;
} flow_row;

KERNEL_INLINE truth flow_is_allowed(const flow_row *row, int flow) {
  if (row->is_bits)
    return CONVERT(-(row->own >> flow & 1), truth);
  truth is_allowed = {0};
  for (int lane = 0; lane < LANES; lane++)
    LANE(is_allowed, lane) = -row->table[LANE(row->own, lane) + flow];
  return is_allowed;
}

KERNEL_INLINE lane_ints masks_gather(const int32_t *masks, lane_ints channels) {
  lane_ints own = (lane_ints){0} + masks[LANE(channels, 0)];
  if (!is_uniform(channels))
    UNROLLED for (int lane = 1; lane < LANES; lane++) LANE(own, lane) = masks[LANE(channels, lane)];
  return own;
}

/* The counts are not constants here, and most are small. */
#pragma push_macro("UNROLLED")
#undef UNROLLED
#define UNROLLED UNROLLED_BY_FOUR
#include "matrix_elements/backends/kernels/choice.h"
#pragma pop_macro("UNROLLED")

KERNEL_INLINE real randoms_load(const double *randoms) {
  real rolls;
  UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
    store_wide(&rolls, first, load_doubles(randoms + first));
  }
  return rolls;
}

/* Each lane's channel from 1, or 0, whose flows it may have. */
KERNEL_INLINE lane_ints choose_channels(const plan *p, const event_batch *batch, size_t event,
                                        const real *tile, real all) {
  const int32_t shift = batch->shift;
  lane_ints channels = {0};
  if (batch->channel_random) {
    const real drawn = weights_choose(tile + p->channel_weights, NULL, no_trouble(),
                                      (int)p->info.numbering.channel_count, all,
                                      randoms_load(batch->channel_random + event));
    channels = CONVERT(drawn, lane_ints) + 1;
  } else if (batch->channels) {
    channels = ints_load(batch->channels + event) + shift;
  }
  if (batch->flow_channels) {
    const lane_ints own = ints_load(batch->flow_channels + event) + shift;
    const lane_ints has_none = (own - 1) >> 31;
    channels = own | (has_none & channels);
  }
  if (batch->chosen_channels)
    ints_store(batch->chosen_channels + event, channels - shift);
  return channels;
}

KERNEL_INLINE void choose_flows(const plan *p, const event_batch *batch, size_t event,
                                const real *tile, lane_ints channels) {
  const int count = (int)p->info.numbering.flow_count;
  real chosen = real_of(0);
  if (count > 1) {
    const real *weights = tile + p->flow_weights, random = randoms_load(batch->flow_random + event);
    if (p->flow_masks) {
      const flow_row row = {masks_gather(p->flow_masks, channels), NULL, true};
      chosen = flow_choose(weights, &row, count, random);
    } else {
      const flow_row row = {channels * count, p->allowed_flows, false};
      chosen = flow_choose(weights, &row, count, random);
    }
  }
  ints_store(batch->flows + event, CONVERT(chosen, lane_ints) + (1 - batch->shift));
}

/* A trace that should be 0 may round below it. */
KERNEL_INLINE real sizes_total(const real *weights, size_t count) {
  return weights_total(weights, NULL, no_trouble(), (int)count);
}

/* Each lane's diagram over all diagrams. */
KERNEL_INLINE real channel_share(const plan *p, const event_batch *batch, size_t event, real *tile,
                                 real all) {
  const int32_t *channels = batch->channels + event;
  real *weights = tile + p->channel_weights + batch->shift - 1, own = weights[channels[0]];
  if (!is_uniform(ints_load(channels)))
    for (int lane = 1; lane < LANES; lane++)
      LANE(own, lane) = LANE(weights[channels[lane]], lane);
  return real_share(real_abs(own), all);
}

KERNEL_INLINE void store_shares(const event_batch *batch, size_t event, const real *weights,
                                size_t count, real all, double *shares) {
  for (size_t i = 0; i < count; i++) {
    const real share = real_share(real_abs(weights[i]), all);
    double *row = shares + i * batch->share_stride;
    if (batch->share_places)
      for (int lane = 0; lane < LANES; lane++)
        row[batch->share_places[event + lane]] = (double)LANE(share, lane);
    else
      UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
        const wide some = load_wide(&share, first);
        memcpy(row + event + first, &some, sizeof some);
      }
  }
}

/* Undoes the scaling. Returns the lanes whose value is too large for a double. */
KERNEL_INLINE truth unscale(const machine *m, real sum, real share, const scaling *s,
                            double *values) {
#if defined(KERNEL_EXTENDED)
  real value = sum * share * m->guard->value_factor * s->factors[0];
  for (int power = 0; power < m->plan->qcd; power++)
    value *= s->gs2[0];
  truth is_too_large = real_abs(value) > DBL_MAX;
  value = is_too_large ? 0 : value;
  FPE_BARRIER(value);
  *values = (double)value;
  return is_too_large;
#else
  UNROLLED for (int first = 0, i = 0; first < LANES; first += WIDE_LANES, i++) {
    wide value = scale_back(load_wide(&sum, first) * load_wide(&share, first), s->factors[i],
                            s->gs2[i], m->guard, m->plan->qcd);
    memcpy(values + first, &value, sizeof value);
  }
  return no_trouble();
#endif
}

/* The sizes of one vector's weights, summed. */
typedef struct totals {
  real helicities, channels;
} totals;

KERNEL_INLINE void store_values(const machine *m, const event_batch *batch, size_t event,
                                real *tile, const scaling *s, const totals *all,
                                uint8_t *troubled) {
  const plan *p = m->plan;
  truth trouble = real_less(real_of(0), tile[SLOT_TROUBLE]) | is_out_of_range(all->helicities);
  if (batch_weighs_channels(batch))
    trouble |= is_out_of_range(all->channels);
  const real share =
      batch->channels ? channel_share(p, batch, event, tile, all->channels) : real_of(1);
  real sum =
      real_select(trouble, real_of(0),
                  batch->signs_by_helicity || !p->has_signs
                      ? all->helicities
                      : weights_sum(tile + p->helicity_weights, (int)p->info.nonzero_helicities));
  FPE_BARRIER(sum);
  trouble |= unscale(m, sum, share, s, batch->values + event);
  memset(troubled + event, 0, LANES);
  if (truth_any(trouble))
    for (int lane = 0; lane < LANES; lane++)
      troubled[event + lane] = LANE(trouble, lane) != 0;
}

KERNEL_INLINE void choose_helicities(const plan *p, const event_batch *batch, size_t event,
                                     const real *tile, real total) {
  const real *weights = tile + p->helicity_weights;
  const real drawn = weights_choose(weights, NULL, no_trouble(), (int)p->info.nonzero_helicities,
                                    total, randoms_load(batch->helicity_random + event));
  int32_t chosen[LANES], *out = batch->helicities + event;
  ints_store(chosen, CONVERT(drawn, lane_ints));
  const int32_t *rows = p->helicity_rows;
  UNROLLED for (int lane = 0; lane < LANES; lane++) out[lane] = rows[chosen[lane]] - batch->shift;
  for (int lane = 0; batch->signs_by_helicity && lane < LANES; lane++)
    if (LANE(weights[chosen[lane]], lane) < 0)
      batch->values[event + lane] = -batch->values[event + lane];
}

/* Takes the results of the events from `event` on out of the machine's tiles. Each part of the work
 * runs through all of them, so that their long chains of sums overlap. */
static __attribute__((noinline)) void store_tiles(const machine *shared, const event_batch *given,
                                                  size_t event, size_t tiles,
                                                  const scaling *scalings, uint8_t *troubled) {
  const machine m = *shared;
  const event_batch batch = *given;
  const plan *p = m.plan;
  const size_t flows = p->info.numbering.flow_count;
  const size_t channels = batch_weighs_channels(&batch) ? p->info.numbering.channel_count : 0;
  totals all[MAX_TILES];
  for (size_t i = 0; i < tiles; i++) {
    real *tile = m.first + i * m.slots;
    all[i].helicities = sizes_total(tile + p->helicity_weights, p->info.nonzero_helicities);
    all[i].channels = sizes_total(tile + p->channel_weights, channels);
    store_values(&m, &batch, event + i * LANES, tile, &scalings[i], &all[i], troubled);
  }
  for (size_t i = 0; batch.shares && i < tiles; i++)
    store_shares(&batch, event + i * LANES, m.first + i * m.slots + p->channel_weights, channels,
                 all[i].channels, batch.shares);
  for (size_t i = 0; batch.flow_shares && i < tiles; i++) {
    const real *each = m.first + i * m.slots + p->flow_weights;
    store_shares(&batch, event + i * LANES, each, flows, sizes_total(each, flows),
                 batch.flow_shares);
  }
  for (size_t i = 0; batch.helicities && i < tiles; i++)
    choose_helicities(p, &batch, event + i * LANES, m.first + i * m.slots, all[i].helicities);
  for (size_t i = 0; (batch.flows || batch.chosen_channels) && i < tiles; i++) {
    const real *tile = m.first + i * m.slots;
    const lane_ints own = choose_channels(p, &batch, event + i * LANES, tile, all[i].channels);
    if (batch.flows)
      choose_flows(p, &batch, event + i * LANES, tile, own);
  }
}

#endif
