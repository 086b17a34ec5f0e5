/* Runs the bundles of one event. Part of kernel.c, in its builds for double precision and AVX. */
#ifndef FPE_ME_BACKENDS_CPU_BUNDLE_LOOPS_H
#define FPE_ME_BACKENDS_CPU_BUNDLE_LOOPS_H

#include "matrix_elements/backends/cpu/block_loops.h"

KERNEL_INLINE real coefficients_of(event_memory e, const bundle_term *t) {
  real x;
  memcpy(&x, e.numbers + t->coefficients, sizeof x);
  return x;
}

/* Each of these adds one term to a cell, and returns the next. */

KERNEL_INLINE const bundle_term *product_term(event_memory e, const bundle_term *t, form f,
                                              real *cell) {
  real a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS];
  const real coefficient = coefficients_of(e, t);
  spread_load(e, a, f.a_slots, t->a, 0);
  spread_load(e, b, f.b_slots, t->b, 0);
  if (f.kernel == KERNEL_TRIPLE) {
    real momenta[2][4];
    t++;
    spread_load(e, momenta[0], 4, t->a, 0);
    spread_load(e, momenta[1], 4, t->b, 0);
    triple_momenta(momenta[0], momenta[1], a + f.a_slots);
  }
  vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, a, b, cell);
  return t + 1;
}

KERNEL_INLINE const bundle_term *sum_term(event_memory e, const bundle_term *t, form f,
                                          real *cell) {
  real sum[MAX_STATE_SLOTS], a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS];
  load_or_clear(sum, cell, f.out_slots, false);
  for (size_t state = 0; state < t->states; state++) {
    spread_load(e, a, f.a_slots, t->a, state * f.a_slots);
    spread_load(e, b, f.b_slots, t->b, state * f.b_slots);
    vertex_apply(f.kernel, a, b, sum);
  }
  const real coefficient = coefficients_of(e, t);
  UNROLLED for (int i = 0; i < f.out_slots; i++) cell[i] += coefficient * sum[i];
  return t + 1;
}

/* With `width` a constant, only the kernels that fit such a cell are left. */
#define TERM_CASE(add, KERNEL, a_slots, b_slots, out_slots)                                        \
  case KERNEL_##KERNEL: {                                                                          \
    const form f = {KERNEL_##KERNEL, a_slots, b_slots, out_slots};                                 \
    if (width == 2 * (out_slots) && t->is_upper)                                                   \
      t = add(e, t, f, cell + (out_slots));                                                        \
    else if (width == (out_slots) || width == 2 * (out_slots))                                     \
      t = add(e, t, f, cell);                                                                      \
    break;                                                                                         \
  }
#define PRODUCT_CASE(KERNEL, name, a, b, out, flops) TERM_CASE(product_term, KERNEL, a, b, out)
#define SUM_CASE(KERNEL, name, a, b, out, flops) TERM_CASE(sum_term, KERNEL, a, b, out)

/* Runs the bundles from `*next` on that are cells of this width. Returns the next term. */
KERNEL_INLINE const bundle_term *cells_run(event_memory e, const bundle **next,
                                           const bundle_term *t, int width) {
  const bundle *b = *next;
  do {
    real cell[MAX_STATE_SLOTS];
    load_or_clear(cell, cell, width, false);
    for (unsigned left = b->term_count; left; left--)
      switch (t->kernel) {
        PRODUCT_KERNELS(PRODUCT_CASE)
        TERM_CASE(product_term, COMBINE, 2, 0, 2)
        SUM_KERNELS(SUM_CASE)
      default:
        __builtin_unreachable();
      }
    spread_store(e, cell, width, b->out, 0);
    b++;
  } while (b->width == width && b->kernel == KERNEL_ZERO);
  *next = b;
  return t;
}

#define DEFINE_CELLS(width)                                                                        \
  static __attribute__((noinline)) const bundle_term *cells_of_##width(                            \
      const event_memory *e, const bundle **next, const bundle_term *t) {                          \
    return cells_run(*e, next, t, width);                                                          \
  }
CELL_WIDTHS(DEFINE_CELLS)

KERNEL_INLINE void state_run(event_memory e, const machine *m, const bundle *b,
                             const bundle_term *t, form f) {
  state_input in = {.sign = coefficients_of(e, t),
                    .mass = coefficients_of(e, t + 1) * e.slots[SLOT_UNIT],
                    .width = coefficients_of(e, t + 2) * e.slots[SLOT_UNIT],
                    .wave_scale = m->guard->wave_scale,
                    .least = m->least_denominator};
  real out[MAX_STATE_SLOTS];
  spread_load(e, in.p, 4, t->a, 0);
  UNROLLED for (int i = 0; i < 4; i++) in.p[i] *= in.sign;
  if (truth_any(state_apply(f.kernel, &in, out)))
    e.slots[SLOT_TROUBLE] = 1;
  spread_store(e, out, f.out_slots, b->out, 0);
}

KERNEL_INLINE void rotation_run(event_memory e, const bundle *b, const uint32_t *offsets,
                                int corners) {
  real x[2][MAX_MIXED_ROWS], parts[2];
  UNROLLED for (int k = 0; k < corners; k++) {
    lanes_load(parts, 2, e.slots + b->out.first + offsets[k], e.offsets + b->out.pattern);
    UNROLLED for (int half = 0; half < 2; half++) x[half][k] = parts[rotated_part(k, half)];
  }
  UNROLLED for (int half = 0; half < 2; half++) rotate(x[half], corners, half);
  UNROLLED for (int k = 0; k < corners; k++) {
    UNROLLED for (int half = 0; half < 2; half++) parts[rotated_part(k, half)] = x[half][k];
    spread_store(e, parts, 2, b->out, offsets[k]);
  }
}

KERNEL_INLINE void collection_run(event_memory e, const bundle *b, const bundle_term *t) {
  real sum = real_of(0), squares[2];
  for (unsigned i = 0; i < b->term_count; i++) {
    spread_load(e, squares, 2, t[i].a, 0);
    sum += squares[0] + squares[1];
  }
  sum *= coefficients_of(e, t);
  spread_store(e, &sum, 1, b->out, 0);
}

#define CELLS_ROW(width) [width] = cells_of_##width,
#define BUNDLE_STATE_CASE(KERNEL, name, a_slots, b_slots, out_slots, flops)                        \
  case KERNEL_##KERNEL:                                                                            \
    state_run(e, &m, b, t, (form){KERNEL_##KERNEL, a_slots, b_slots, out_slots});                  \
    t += 3;                                                                                        \
    break;

static void run_bundles(const cpu_route *route, double *slots) {
  const bundled_plan *p = route->bundles;
  static const bundle_term *(*const cells[])(const event_memory *, const bundle **,
                                             const bundle_term *) = {CELL_WIDTHS(CELLS_ROW)};
  const event_memory e = {slots, p->offsets, p->numbers};
  machine m = machine_start(&p->plan, route->guard, slots);
  m.end = m.first + 1;
  m.slots = 1;
  const operation *on_rows = p->plan.operations;
  const bundle_term *t = p->terms;
  const block_term *of_block = p->block_terms;
  for (const bundle *b = p->bundles; b != p->bundles + p->count;) {
    switch (b->kernel) {
      STATE_KERNELS(BUNDLE_STATE_CASE)
    case KERNEL_ZERO:
      t = cells[b->width](&e, &b, t);
      continue;
    case BUNDLE_IS_BLOCK:
      of_block = block_run(&e, p, b, of_block);
      break;
    case KERNEL_ROTATE:
      WITH_CONSTANT(b->width, corners, rotation_run(e, b, p->corners + b->corners, corners));
      break;
    case KERNEL_MIX:
      run_mix(&m, on_rows++);
      break;
    case KERNEL_SQUARE:
      run_square(&m, on_rows++);
      break;
    default:
      collection_run(e, b, t);
      t += b->term_count;
    }
    b++;
  }
}

#endif
