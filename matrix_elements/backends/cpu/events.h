/* Events into a tile, and their results and choices out of it. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_EVENTS_H
#define FPE_ME_BACKENDS_CPU_EVENTS_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/backends/cpu/loops.h"
#include "matrix_elements/backends/cpu/transposes.h"

#include <float.h>

/* Input is double at any precision, and is loaded one `wide` at a time. store_wide and load_wide
 * move one to and from the lanes of a slot from `first` on. */
#if KERNEL_BYTES
typedef number part __attribute__((vector_size(WIDE_LANES * sizeof(number)), may_alias));
#else
typedef number part;
#endif

KERNEL_INLINE void store_wide(real *slot, int first, wide x) {
  *(part *)((number *)slot + first) = CONVERT(x, part);
}

KERNEL_INLINE wide load_wide(const real *slot, int first) {
  return CONVERT(*(const part *)((const number *)slot + first), wide);
}

KERNEL_INLINE wide load_doubles(const double *first) {
  wide x;
  memcpy(&x, first, sizeof x);
  return x;
}

KERNEL_INLINE wide_bits bits_of(double x) {
  return (wide_bits){0} + (long long)fpe_to_bits(x);
}

/* What a vector of events keeps from loading to storing. */
typedef struct scaling {
  wide factors[LANES / WIDE_LANES]; /* from the sum of an event's weights to its |M|^2 */
  wide gs2[LANES / WIDE_LANES];
} scaling;

#include "matrix_elements/backends/kernels/scaling.h"

KERNEL_INLINE void load_events(const machine *m, const event_batch *batch, size_t event, int first,
                               real *tile, scaling *out) {
  const plan *p = m->plan;
  const size_t legs = (size_t)p->info.legs;
  const double *momenta = batch_component(batch, legs, event + first, 0);
  const size_t stride = batch->momentum_stride;
  wide_bits x[FPE_ME_MAX_LEGS][4];
  wide_bits gs = batch->gs ? wide_to_bits(load_doubles(batch->gs + event + first))
                           : bits_of(p->info.default_gs);
  event_scale s;
  scale_start(&s, p->mass_unit);
  int32_t offsets[WIDE_LANES];
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) offsets[lane] = lane * 4 * (int32_t)legs;
  for (size_t leg = 0; leg < legs; leg++) {
    wide components[4];
    if (stride)
      UNROLLED for (size_t i = 0; i < 4; i++) {
        components[i] = load_doubles(momenta + (i * legs + leg) * stride);
      }
    else
      lanes_load(components, 4, momenta + 4 * leg, offsets);
    UNROLLED for (size_t i = 0; i < 4; i++) x[leg][i] = wide_to_bits(components[i]);
    scale_add(&s, x[leg]);
  }
  scale_finish(&s, gs, batch->gs && batch->gs_is_alpha_s, p->mass_unit, m->guard, p->info.legs);
  for (size_t leg = 0; leg < legs; leg++) {
    const bool is_incoming = leg < (size_t)p->info.incoming;
    UNROLLED for (size_t i = 0; i < 4; i++) {
      store_wide(&tile[SLOT_MOMENTA + 4 * leg + i], first,
                 scale_component(&s, x[leg][i], is_incoming));
    }
  }
  store_wide(&tile[SLOT_TROUBLE], first, wide_from_bits(s.bad & bits_of(1)));
  store_wide(&tile[SLOT_UNIT], first, s.unit);
  store_wide(&tile[SLOT_INVERSE_UNIT2], first, s.inverse_unit2);
  store_wide(&tile[SLOT_GS2], first, s.gs2);
  out->factors[first / WIDE_LANES] = s.factor;
  out->gs2[first / WIDE_LANES] = s.gs2;
}

/* ---- Results ---- */

KERNEL_INLINE bool is_uniform(const int32_t *values) {
  int32_t differences = 0;
  UNROLLED for (int lane = 1; lane < LANES; lane++) differences |= values[lane] ^ values[0];
  return differences == 0;
}

#define SLOT_READ(object) (object)

typedef struct flow_row {
  const uint8_t *of_lane[LANES];
  bool is_uniform;
} flow_row;

KERNEL_INLINE truth flow_is_allowed(const flow_row *row, int flow) {
  real mask = real_of(row->of_lane[0][flow]);
  for (int lane = 1; !row->is_uniform && lane < LANES; lane++)
    LANE(mask, lane) = row->of_lane[lane][flow];
  return real_less(real_of(0), mask);
}

#include "matrix_elements/backends/kernels/choice.h"

KERNEL_INLINE real randoms_load(const double *randoms) {
  real rolls;
  UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
    store_wide(&rolls, first, load_doubles(randoms + first));
  }
  return rolls;
}

/* Writes each lane's channel from 1, or 0, whose flows it may have. */
KERNEL_INLINE void choose_channels(const plan *p, const event_batch *batch, size_t event,
                                   const real *tile, real all, int32_t channels[LANES]) {
  const int32_t shift = batch->shift;
  if (batch->channel_random) {
    const real drawn = weights_choose(tile + p->channel_weights, NULL, no_trouble(),
                                      (int)p->info.numbering.channel_count, all,
                                      randoms_load(batch->channel_random + event));
    UNROLLED for (int lane = 0; lane < LANES; lane++) channels[lane] = (int)LANE(drawn, lane) + 1;
  } else if (batch->channels) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      channels[lane] = batch->channels[event + lane] + shift;
    }
  }
  for (int lane = 0; batch->flow_channels && lane < LANES; lane++)
    if (batch->flow_channels[event + lane] + shift)
      channels[lane] = batch->flow_channels[event + lane] + shift;
  if (batch->chosen_channels) {
    int32_t *chosen = batch->chosen_channels + event;
    UNROLLED for (int lane = 0; lane < LANES; lane++) chosen[lane] = channels[lane] - shift;
  }
}

KERNEL_INLINE void choose_flows(const plan *p, const event_batch *batch, size_t event,
                                const real *tile, const int32_t channels[LANES]) {
  const size_t count = p->info.numbering.flow_count;
  real chosen = real_of(0);
  if (count > 1) {
    flow_row row;
    for (int lane = 0; lane < LANES; lane++)
      row.of_lane[lane] = p->allowed_flows + (size_t)channels[lane] * count;
    row.is_uniform = is_uniform(channels);
    chosen = flow_choose(tile + p->flow_weights, &row, (int)count,
                         randoms_load(batch->flow_random + event));
  }
  const int32_t first = 1 - batch->shift;
  UNROLLED for (int lane = 0; lane < LANES; lane++) batch->flows[event + lane] =
      (int)LANE(chosen, lane) + first;
}

KERNEL_INLINE real channels_total(const plan *p, const real *tile) {
  real all = real_of(0);
  for (size_t i = 0; i < p->info.numbering.channel_count; i++)
    all += real_abs(tile[p->channel_weights + i]); /* a trace that should be 0 may round below it */
  return all;
}

/* Each lane's diagram over all diagrams. */
KERNEL_INLINE real channel_share(const plan *p, const event_batch *batch, size_t event, real *tile,
                                 real all) {
  const int32_t *channels = batch->channels + event;
  real *weights = tile + p->channel_weights + batch->shift - 1, own = weights[channels[0]];
  if (!is_uniform(channels))
    for (int lane = 1; lane < LANES; lane++)
      LANE(own, lane) = LANE(weights[channels[lane]], lane);
  return real_divide(real_abs(own), all);
}

KERNEL_INLINE void store_shares(const event_batch *batch, size_t event, const real *weights,
                                size_t count, real all, double *shares) {
  for (size_t i = 0; i < count; i++) {
    const real share = real_divide(real_abs(weights[i]), all);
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
KERNEL_INLINE truth store_values(const machine *m, real sum, real share, const scaling *s,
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

KERNEL_INLINE void store_results(const machine *m, const event_batch *batch, size_t event,
                                 real *tile, const scaling *s, uint8_t *troubled) {
  const plan *p = m->plan;
  const int helicities = (int)p->info.nonzero_helicities;
  const real *weights = tile + p->helicity_weights;
  const real total = weights_total(weights, NULL, no_trouble(), helicities);
  real share = real_of(1), all = real_of(0);
  truth trouble = real_less(real_of(0), tile[SLOT_TROUBLE]) | is_out_of_range(total);
  if (batch_weighs_channels(batch)) {
    all = channels_total(p, tile);
    trouble |= is_out_of_range(all);
  }
  if (batch->channels)
    share = channel_share(p, batch, event, tile, all);
  if (batch->shares)
    store_shares(batch, event, tile + p->channel_weights, p->info.numbering.channel_count, all,
                 batch->shares);
  if (batch->flow_shares) {
    const size_t flows = p->info.numbering.flow_count;
    const real *each = tile + p->flow_weights;
    store_shares(batch, event, each, flows, weights_total(each, NULL, no_trouble(), (int)flows),
                 batch->flow_shares);
  }
  real sum = real_select(trouble, real_of(0),
                         batch->signs_by_helicity ? total : weights_sum(weights, helicities));
  FPE_BARRIER(sum);
  trouble |= store_values(m, sum, share, s, batch->values + event);
  memset(troubled + event, 0, LANES);
  if (truth_any(trouble))
    for (int lane = 0; lane < LANES; lane++)
      troubled[event + lane] = LANE(trouble, lane) != 0;

  if (batch->helicities) {
    real chosen = weights_choose(weights, NULL, no_trouble(), helicities, total,
                                 randoms_load(batch->helicity_random + event));
    const int32_t shift = batch->shift;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      batch->helicities[event + lane] = p->helicity_rows[(int)LANE(chosen, lane)] - shift;
    }
    for (int lane = 0; batch->signs_by_helicity && lane < LANES; lane++)
      if (LANE(weights[(int)LANE(chosen, lane)], lane) < 0)
        batch->values[event + lane] = -batch->values[event + lane];
  }
  int32_t channels[LANES] = {0};
  if (batch->flows || batch->chosen_channels)
    choose_channels(p, batch, event, tile, all, channels);
  if (batch->flows)
    choose_flows(p, batch, event, tile, channels);
}

#endif
