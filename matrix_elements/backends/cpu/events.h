/* Events into tiles. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_EVENTS_H
#define FPE_ME_BACKENDS_CPU_EVENTS_H

#include "matrix_elements/backends/cpu/kernel.h"
#include "matrix_elements/backends/cpu/machine.h"
#include "matrix_elements/backends/cpu/transposes.h"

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

/* What loading needs of the plan. As a copy, it is known not to change with each store. */
typedef struct inputs {
  size_t legs, incoming;
  double mass_unit, default_gs;
  guard guard;
} inputs;

KERNEL_INLINE void load_events(const inputs *in, size_t legs, const event_batch *batch,
                               size_t event, int first, real *tile, scaling *out) {
  const double *momenta = batch_component(batch, legs, event + first, 0);
  const size_t stride = batch->momentum_stride;
  wide_bits x[FPE_ME_MAX_LEGS][4];
  wide_bits gs =
      batch->gs ? wide_to_bits(load_doubles(batch->gs + event + first)) : bits_of(in->default_gs);
  event_scale s;
  scale_start(&s, in->mass_unit);
  int32_t offsets[WIDE_LANES];
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) offsets[lane] = lane * 4 * (int32_t)legs;
  UNROLLED_BY_FOUR for (size_t leg = 0; leg < legs; leg++) {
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
  scale_finish(&s, gs, batch->gs && batch->gs_is_alpha_s, in->mass_unit, &in->guard, (int)legs);
  UNROLLED_BY_FOUR for (size_t leg = 0; leg < legs; leg++) {
    UNROLLED for (size_t i = 0; i < 4; i++) {
      store_wide(&tile[SLOT_MOMENTA + 4 * leg + i], first,
                 scale_component(&s, x[leg][i], leg < in->incoming));
    }
  }
  store_wide(&tile[SLOT_TROUBLE], first, wide_from_bits(s.bad & bits_of(1)));
  store_wide(&tile[SLOT_UNIT], first, s.unit);
  store_wide(&tile[SLOT_INVERSE_UNIT2], first, s.inverse_unit2);
  store_wide(&tile[SLOT_GS2], first, s.gs2);
  out->factors[first / WIDE_LANES] = s.factor;
  out->gs2[first / WIDE_LANES] = s.gs2;
}

/* The events of a batch come from memory or a far cache, and a small process would wait for them.
 */
KERNEL_INLINE void prefetch_events(const event_batch *batch, size_t legs, size_t event) {
  enum { LINE_DOUBLES = CACHE_LINE / sizeof(double), KEEP_IN_LEVEL_2 = 2 };
  if (LANES == 1 || event + LANES > batch->count)
    return;
  const double *first = batch_component(batch, legs, event, 0);
  const size_t step = batch->momentum_stride ? batch->momentum_stride : LINE_DOUBLES;
  const size_t lines = batch->momentum_stride ? 4 * legs : 4 * legs * LANES / LINE_DOUBLES;
  for (size_t i = 0; i < lines; i++)
    __builtin_prefetch(first + i * step, 0, KEEP_IN_LEVEL_2);
  const double *const arrays[] = {batch->gs, batch->helicity_random, batch->flow_random,
                                  batch->values};
  UNROLLED for (int i = 0; i < 4; i++) {
    if (arrays[i])
      __builtin_prefetch(arrays[i] + event, 0, KEEP_IN_LEVEL_2);
  }
}

/* Fills the machine's tiles with the events from `event` on. */
static __attribute__((noinline)) void load_tiles(const machine *shared, const event_batch *given,
                                                 size_t event, scaling *scalings) {
  const machine copy = *shared, *m = &copy;
  const event_batch batch = *given;
  const plan *p = m->plan;
  const inputs in = {(size_t)p->info.legs, (size_t)p->info.incoming, p->mass_unit,
                     p->info.default_gs, *m->guard};
  FOR_EACH_TILE(m, tile) {
    UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
      if (KERNEL_BYTES == 64 && in.legs == 4) /* the momenta fit in registers */
        load_events(&in, 4, &batch, event, first, tile, scalings);
      else
        load_events(&in, in.legs, &batch, event, first, tile, scalings);
    }
    event += LANES;
    scalings++;
  }
}

#endif
