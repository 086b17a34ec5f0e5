/* Runs a plan over a batch on the CPU: events in, the operations, results and choices out.
 * CMakeLists.txt builds this file for each instruction set and precision; see simd.h. */
#include "matrix_elements/kernels/kernel.h"

#include "matrix_elements/kernels/loops.h"

#include <float.h>

/* Input is double at any precision. It is checked and scaled one register of doubles at a time,
 * on its bits, since comparing a NaN would trap. */
enum { WIDE_LANES = KERNEL_BYTES ? KERNEL_BYTES / sizeof(double) : 1 };
typedef double wide __attribute__((vector_size(WIDE_LANES * sizeof(double))));
typedef int64_t wide_bits __attribute__((vector_size(WIDE_LANES * sizeof(double))));

#define EXPONENT_BITS INT64_C(0x7ff0000000000000)
#define EXPONENT_ONE INT64_C(0x0010000000000000)

/* The events of one vector. Lanes past the end of the batch repeat its last event. */
typedef struct lanes {
  size_t events[LANES];
  size_t count;
  double factors[LANES]; /* from the sum of an event's weights to its |M|^2, but for g_s */
  double gs2[LANES];
} lanes;

/* Stores a register of doubles into the lanes of a slot from `first` on. */
KERNEL_INLINE void store_wide(real *slot, int first, wide x) {
#if KERNEL_BYTES
  typedef number part __attribute__((vector_size(WIDE_LANES * sizeof(number)), may_alias));
  *(part *)((number *)slot + first) = __builtin_convertvector(x, part);
#else
  slot[first] = (number)x[0];
#endif
}

KERNEL_INLINE wide_bits gather(const double *const *rows, size_t index) {
  wide x = {0};
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) x[lane] = rows[lane][index];
  return (wide_bits)x;
}

KERNEL_INLINE wide_bits bits_of(double x) {
  return (wide_bits){0} + (int64_t)fpe_to_bits(x);
}

KERNEL_INLINE wide_bits bits_select(wide_bits condition, wide_bits yes, wide_bits no) {
  return (condition & yes) | (~condition & no);
}

/* Of two numbers that are not negative, whose bits then have their order. */
KERNEL_INLINE wide_bits bits_max(wide_bits a, wide_bits b) {
  return bits_select(a > b, a, b);
}

/* An event that breaks the guard becomes trouble, with all its inputs zero. */
KERNEL_INLINE void load_events(const machine *m, const fpe_me_batch *batch, lanes *l, int first,
                               real *tile) {
  const plan *p = m->plan;
  const size_t legs = (size_t)p->info.legs;
  const double *momenta[WIDE_LANES], *couplings[WIDE_LANES];
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) {
    size_t event = l->events[first + lane];
    momenta[lane] = batch->momenta + 4 * legs * event;
    couplings[lane] = batch->gs ? batch->gs + event : &p->info.default_gs;
  }
  wide_bits x[FPE_ME_MAX_LEGS][4], gs = gather(couplings, 0) & INT64_MAX;
  wide_bits half_unit = bits_of(p->mass_unit / 2), largest = half_unit;
  wide_bits bad = gs > bits_of(m->guard->max_gs);
  for (size_t leg = 0; leg < legs; leg++) {
    UNROLLED for (size_t i = 0; i < 4; i++) x[leg][i] = gather(momenta, 4 * leg + i);
    bad |= (x[leg][0] ^ INT64_MIN) > 0; /* a negative energy */
    largest = bits_max(largest, bits_max(bits_max(x[leg][0] & INT64_MAX, x[leg][1] & INT64_MAX),
                                         bits_max(x[leg][2] & INT64_MAX, x[leg][3] & INT64_MAX)));
  }
  bad |= largest >= bits_of(m->guard->max_scale);
  wide_bits scale = (bits_select(bad, half_unit, largest) & EXPONENT_BITS) + EXPONENT_ONE;
  wide_bits one = bits_of(1), exponent = scale - one;
  wide inverse = (wide)(one - exponent);

  for (size_t leg = 0; leg < legs; leg++) {
    wide factor = leg < (size_t)p->info.incoming ? inverse : -inverse;
    UNROLLED for (size_t i = 0; i < 4; i++) {
      wide harmless = (wide)(x[leg][i] & ~bad);
      FPE_BARRIER(harmless);
      store_wide(&tile[SLOT_MOMENTA + 4 * leg + i], first, harmless * factor);
    }
  }
  wide gs2 = (wide)(gs & ~bad), unit = p->mass_unit * inverse;
  FPE_BARRIER(gs2);
  gs2 *= gs2;
  wide_bits clamped_unit = bits_max((wide_bits)unit, one + one - bits_of(m->guard->slack));
  wide inverse_unit = (wide)(one + one - clamped_unit);
  wide factors = (wide)(one + exponent * (8 - 2 * (int64_t)legs));
  store_wide(&tile[SLOT_TROUBLE], first, (wide)(bad & one));
  store_wide(&tile[SLOT_UNIT], first, unit);
  store_wide(&tile[SLOT_INVERSE_UNIT2], first, inverse_unit * inverse_unit);
  store_wide(&tile[SLOT_GS2], first, gs2);
  __builtin_memcpy(&l->factors[first], &factors, sizeof factors);
  __builtin_memcpy(&l->gs2[first], &gs2, sizeof gs2);
}

/* ---- Results ---- */

#if defined(KERNEL_EXTENDED)
typedef long double result;
static const number least_sum = 0, most_sum = 0x1p8000L;
#elif defined(KERNEL_DOUBLE)
typedef double result;
static const number least_sum = NUMBER_TINY, most_sum = 0x1p200;
#else
typedef double result;
static const number least_sum = 0x1p-100F, most_sum = FLT_MAX;
#endif

/* The first index whose cumulative share exceeds each lane's random number, or FPE_NO_CHOICE.
 * It may change the sums. */
KERNEL_INLINE void choose(int *indices, real *cumulative, size_t count, const double *randoms,
                          const lanes *l) {
#if defined(KERNEL_EXTENDED)
  real total = cumulative[count - 1];
  typedef double share __attribute__((may_alias));
  share *shares = (share *)cumulative;
  for (size_t i = 0; i < count; i++)
    shares[i] = (double)real_divide(cumulative[i], total);
  __asm__ volatile("" ::: "memory"); /* fpe_choose reads them as plain doubles */
  *indices = fpe_choose(shares, (int)count, randoms[l->events[0]]);
#else
  number rolls[LANES];
  UNROLLED for (int lane = 0; lane < LANES; lane++) rolls[lane] = (number)randoms[l->events[lane]];
  FOR_NUMBER(fpe_choose_lanes)(indices, (const number *)cumulative, (int)count, rolls, LANES);
#endif
}

/* The running sums of the weights of the flows that each lane allows. */
KERNEL_INLINE real accumulate_flows(const real *weights, size_t count, const uint8_t **allowed,
                                    real *cumulative) {
  bool is_uniform = true;
  UNROLLED for (int lane = 1; lane < LANES; lane++) is_uniform &= allowed[lane] == allowed[0];
  real sum = real_of(0);
  for (size_t f = 0; f < count; f++) {
    real mask = real_of(allowed[0][f]);
    for (int lane = 1; !is_uniform && lane < LANES; lane++)
      LANE(mask, lane) = allowed[lane][f];
    cumulative[f] = sum += mask * weights[f];
  }
  return sum;
}

KERNEL_INLINE void choose_flows(const plan *p, const fpe_me_batch *batch, const lanes *l,
                                real *tile) {
  const size_t count = p->info.numbering.flow_count;
  real *weights = tile + p->flow_weights, *cumulative = weights + count;
  const uint8_t *allowed[LANES];
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    int32_t channel = batch->flow_channels ? batch->flow_channels[l->events[lane]] : 0;
    if (channel == 0 && batch->channels)
      channel = batch->channels[l->events[lane]];
    allowed[lane] = p->allowed_flows + (size_t)channel * count;
  }
  real total = accumulate_flows(weights, count, allowed, cumulative);
  bool has_fallback = false;
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    if (__builtin_expect(LANE(total, lane) == 0, 0)) {
      allowed[lane] = p->allowed_flows;
      has_fallback = true;
    }
  }
  if (has_fallback)
    accumulate_flows(weights, count, allowed, cumulative);
  int indices[LANES];
  choose(indices, cumulative, count, batch->flow_random, l);
  for (size_t lane = 0; lane < l->count; lane++)
    batch->flows[l->events[0] + lane] = indices[lane] == FPE_NO_CHOICE ? 1 : indices[lane] + 1;
}

KERNEL_INLINE truth is_out_of_range(real sum) {
  return real_less(sum, real_of(least_sum)) | real_less(real_of(most_sum), sum);
}

/* Each lane's diagram over all diagrams. */
KERNEL_INLINE real channel_share(const plan *p, const fpe_me_batch *batch, const lanes *l,
                                 real *tile, truth *trouble) {
  real *weights = tile + p->channel_weights, own = {0}, all = {0};
  for (size_t i = 0; i < p->info.numbering.channel_count; i++)
    all += real_abs(weights[i]); /* a trace that should be zero may round below it */
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    LANE(own, lane) = LANE(weights[batch->channels[l->events[lane]] - 1], lane);
  }
  *trouble |= is_out_of_range(all);
  return real_divide(real_abs(own), all);
}

KERNEL_INLINE void store_results(const machine *m, const fpe_me_batch *batch, const lanes *l,
                                 real *tile, uint8_t *troubled) {
  const plan *p = m->plan;
  const size_t first = l->events[0], helicities = p->info.nonzero_helicities;
  real *cumulative = tile + p->helicity_weights, sum = real_of(0);
  for (size_t i = 0; i < helicities; i++)
    cumulative[i] = sum += cumulative[i];
  truth trouble = real_less(real_of(0), tile[SLOT_TROUBLE]) | is_out_of_range(sum);
  real share = batch->channels ? channel_share(p, batch, l, tile, &trouble) : real_of(1);
  sum = real_select(trouble, real_of(0), sum);
  FPE_BARRIER(sum);

  result values[LANES];
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    values[lane] = (result)LANE(sum, lane) * LANE(share, lane) * m->guard->value_factor;
    values[lane] *= l->factors[lane];
  }
  for (int power = 0; power < p->qcd; power++) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) values[lane] *= l->gs2[lane];
  }
  for (size_t lane = 0; lane < l->count; lane++) {
    bool fits = sizeof(result) == sizeof(double) || values[lane] <= DBL_MAX;
    result value = fits ? values[lane] : 0;
    FPE_BARRIER(value);
    batch->values[first + lane] = (double)value;
    troubled[first + lane] = LANE(trouble, lane) || !fits;
  }

  if (batch->helicities) {
    int indices[LANES];
    choose(indices, cumulative, helicities, batch->helicity_random, l);
    for (size_t lane = 0; lane < l->count; lane++)
      batch->helicities[first + lane] =
          p->helicity_rows[indices[lane] == FPE_NO_CHOICE ? 0 : indices[lane]];
  }
  if (batch->flows)
    choose_flows(p, batch, l, tile);
}

static void run(const plan *p, const fpe_me_batch *batch, void *workspace, unsigned tiles,
                uint8_t *troubled) {
  const guard *g = &p->guards[KERNEL_PRECISION];
  machine m = {p, g, p->tables, workspace, NULL, p->slots, (number)(1 / (g->slack * g->slack))};
  for (size_t next = 0; next < batch->count;) {
    lanes vectors[MAX_TILES];
    size_t used = 0;
    for (m.end = m.first; used < tiles && next < batch->count; used++, m.end += m.slots) {
      lanes *l = &vectors[used];
      l->count = batch->count - next < LANES ? batch->count - next : LANES;
      UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        l->events[lane] = next + (lane < l->count ? lane : l->count - 1);
      }
      UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
        load_events(&m, batch, l, first, m.end);
      }
      next += l->count;
    }
    run_operations(&m, batch->channels ? p->operation_count : p->amplitude_operations);
    for (size_t i = 0; i < used; i++)
      store_results(&m, batch, &vectors[i], m.first + i * m.slots, troubled);
  }
}

const cpu_kernel KERNEL_NAME = {KERNEL_PRECISION, LANES, sizeof(real), run};
