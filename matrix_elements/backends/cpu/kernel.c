/* Runs a plan over a batch on the CPU: events in, the operations, results and choices out.
 * CMakeLists.txt builds this file for each instruction set and precision; see simd.h. */
#include "matrix_elements/backends/cpu/kernel.h"

#include "matrix_elements/backends/cpu/loops.h"

#include <float.h>

/* Input is double at any precision, and is loaded one register of doubles at a time: a `wide`.
 * store_wide and load_wide move one to and from the lanes of a slot from `first` on. */
#if KERNEL_BYTES

enum { WIDE_LANES = KERNEL_BYTES / sizeof(double) };
typedef double wide __attribute__((vector_size(KERNEL_BYTES)));
typedef long long wide_bits __attribute__((vector_size(KERNEL_BYTES)));
typedef number part __attribute__((vector_size(WIDE_LANES * sizeof(number)), may_alias));
#define wide_to_bits(x) ((wide_bits)(x))
#define wide_from_bits(x) ((wide)(x))
#define bits_greater(a, b) ((wide_bits)((a) > (b)))

#else /* precision.h has the rest */

enum { WIDE_LANES = 1 };
typedef number part;

#endif

KERNEL_INLINE void store_wide(real *slot, int first, wide x) {
  *(part *)((number *)slot + first) = CONVERT(x, part);
}

KERNEL_INLINE wide load_wide(const real *slot, int first) {
  return CONVERT(*(const part *)((const number *)slot + first), wide);
}

KERNEL_INLINE wide_bits gather(const double *first, size_t stride) {
  wide x = {0};
  UNROLLED for (size_t lane = 0; lane < WIDE_LANES; lane++) LANE(x, lane) = first[lane * stride];
  return wide_to_bits(x);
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

KERNEL_INLINE void load_events(const machine *m, const fpe_me_batch *batch, size_t event, int first,
                               real *tile, scaling *out) {
  const plan *p = m->plan;
  const size_t legs = (size_t)p->info.legs;
  const double *momenta = batch->momenta + 4 * legs * (event + first);
  wide_bits x[FPE_ME_MAX_LEGS][4];
  wide_bits gs = batch->gs ? gather(batch->gs + event + first, 1) : bits_of(p->info.default_gs);
  event_scale s;
  scale_start(&s, p->mass_unit);
  for (size_t leg = 0; leg < legs; leg++) {
    UNROLLED for (size_t i = 0; i < 4; i++) x[leg][i] = gather(momenta + 4 * leg + i, 4 * legs);
    scale_add(&s, x[leg]);
  }
  scale_finish(&s, gs, p->mass_unit, m->guard, p->info.legs);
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

/* For each lane, the first index whose cumulative share exceeds the random number; 0 if there is no
 * weight at all. It may change the sums. */
KERNEL_INLINE void choose(int *indices, real *cumulative, size_t count, const double *randoms) {
#if defined(KERNEL_EXTENDED)
  real total = cumulative[count - 1];
  for (size_t i = 0; i < count; i++) {
    double share = (double)real_divide(cumulative[i], total);
    memcpy((char *)cumulative + i * sizeof share, &share, sizeof share);
  }
  *indices = fpe_choose((const double *)cumulative, (int)count, *randoms);
#else
  number rolls[LANES];
  UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
    part some = CONVERT(wide_from_bits(gather(randoms + first, 1)), part);
    memcpy(rolls + first, &some, sizeof some);
  }
  FOR_NUMBER(fpe_choose_lanes)(indices, (const number *)cumulative, (int)count, rolls, LANES);
#endif
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    indices[lane] = indices[lane] == FPE_NO_CHOICE ? 0 : indices[lane];
  }
}

/* The running sums of the weights of the flows that each lane's channel allows. */
KERNEL_INLINE real accumulate_flows(const plan *p, const int32_t *channels, real *weights) {
  const size_t count = p->info.numbering.flow_count;
  const bool share_a_channel = is_uniform(channels);
  real sum = real_of(0);
  for (size_t f = 0; f < count; f++) {
    real mask = real_of(p->allowed_flows[(size_t)channels[0] * count + f]);
    for (int lane = 1; !share_a_channel && lane < LANES; lane++)
      LANE(mask, lane) = p->allowed_flows[(size_t)channels[lane] * count + f];
    weights[count + f] = sum += mask * weights[f];
  }
  return sum;
}

KERNEL_INLINE void choose_flows(const plan *p, const fpe_me_batch *batch, size_t event,
                                real *tile) {
  const size_t count = p->info.numbering.flow_count;
  int indices[LANES] = {0};
  if (count > 1) {
    int32_t channels[LANES] = {0};
    if (batch->channels)
      memcpy(channels, batch->channels + event, sizeof channels);
    for (int lane = 0; batch->flow_channels && lane < LANES; lane++)
      if (batch->flow_channels[event + lane])
        channels[lane] = batch->flow_channels[event + lane];
    real *weights = tile + p->flow_weights;
    truth is_empty = (truth)(accumulate_flows(p, channels, weights) == 0);
    if (truth_any(is_empty)) {
      for (int lane = 0; lane < LANES; lane++)
        channels[lane] = LANE(is_empty, lane) ? 0 : channels[lane];
      accumulate_flows(p, channels, weights);
    }
    choose(indices, weights + count, count, batch->flow_random + event);
  }
  UNROLLED for (int lane = 0; lane < LANES; lane++) batch->flows[event + lane] = indices[lane] + 1;
}

/* Each lane's diagram over all diagrams. */
KERNEL_INLINE real channel_share(const plan *p, const int32_t *channels, real *tile,
                                 truth *trouble) {
  real *weights = tile + p->channel_weights, own = weights[channels[0] - 1], all = real_of(0);
  for (size_t i = 0; i < p->info.numbering.channel_count; i++)
    all += real_abs(weights[i]); /* a trace that should be zero may round below it */
  if (!is_uniform(channels))
    for (int lane = 1; lane < LANES; lane++)
      LANE(own, lane) = LANE(weights[channels[lane] - 1], lane);
  *trouble |= is_out_of_range(all);
  return real_divide(real_abs(own), all);
}

/* Undoes the scaling. Returns the lanes whose value is too large for a double. */
KERNEL_INLINE truth store_values(const machine *m, real sum, real share, const scaling *s,
                                 double *values) {
#if defined(KERNEL_EXTENDED)
  real value = sum * share * m->guard->value_factor * s->factors[0];
  for (int power = 0; power < m->plan->qcd; power++)
    value *= s->gs2[0];
  truth is_too_large = value > DBL_MAX;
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

KERNEL_INLINE void store_results(const machine *m, const fpe_me_batch *batch, size_t event,
                                 real *tile, const scaling *s, uint8_t *troubled) {
  const plan *p = m->plan;
  const size_t helicities = p->info.nonzero_helicities;
  real *cumulative = tile + p->helicity_weights, sum = real_of(0), share = real_of(1);
  for (size_t i = 0; i < helicities; i++)
    cumulative[i] = sum += cumulative[i];
  truth trouble = real_less(real_of(0), tile[SLOT_TROUBLE]) | is_out_of_range(sum);
  if (batch->channels)
    share = channel_share(p, batch->channels + event, tile, &trouble);
  sum = real_select(trouble, real_of(0), sum);
  FPE_BARRIER(sum);
  trouble |= store_values(m, sum, share, s, batch->values + event);
  memset(troubled + event, 0, LANES);
  if (truth_any(trouble))
    for (int lane = 0; lane < LANES; lane++)
      troubled[event + lane] = LANE(trouble, lane) != 0;

  if (batch->helicities) {
    int indices[LANES];
    choose(indices, cumulative, helicities, batch->helicity_random + event);
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      batch->helicities[event + lane] = p->helicity_rows[indices[lane]];
    }
  }
  if (batch->flows)
    choose_flows(p, batch, event, tile);
}

static void run(const plan *p, const fpe_me_batch *batch, void *workspace, unsigned tiles,
                uint8_t *troubled) {
  const guard *g = &p->guards[KERNEL_PRECISION];
  machine m = {p, g, p->tables, workspace, NULL, p->slots, (number)(1 / (g->slack * g->slack))};
  for (size_t event = 0; event < batch->count; event += (size_t)tiles * LANES) {
    scaling scalings[MAX_TILES];
    size_t left = (batch->count - event) / LANES, used = left < tiles ? left : tiles;
    m.end = m.first + used * m.slots;
    for (size_t i = 0; i < used; i++) {
      UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
        load_events(&m, batch, event + i * LANES, first, m.first + i * m.slots, &scalings[i]);
      }
    }
    run_operations(&m, batch->channels ? p->operation_count : p->amplitude_operations);
    for (size_t i = 0; i < used; i++)
      store_results(&m, batch, event + i * LANES, m.first + i * m.slots, &scalings[i], troubled);
  }
}

const cpu_kernel KERNEL_NAME = {KERNEL_PRECISION, LANES, sizeof(real), run};
