/* Runs the blocks of one event. Part of bundle_loops.h. */
#ifndef FPE_ME_BACKENDS_CPU_BLOCK_LOOPS_H
#define FPE_ME_BACKENDS_CPU_BLOCK_LOOPS_H

#include "matrix_elements/backends/cpu/blocks.h"
#include "matrix_elements/backends/cpu/spreads.h"

KERNEL_INLINE void block_pass(event_memory e, const block_term *t, const block_state *held, form f,
                              bool holds_a, int at_once, sharing kind, real *sums) {
  const int held_slots = holds_a ? f.a_slots : f.b_slots,
            passed_slots = holds_a ? f.b_slots : f.a_slots;
  const block_state *const passed = held + t->held_count, *const end = passed + t->passed_count;
  const int32_t *pattern = e.offsets + passed->from.pattern;
  const real coefficient = real_of(t->coefficient);
  real x[2][MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], *own[2];
  if (f.kernel == KERNEL_TRIPLE) {
    real momenta[2][4];
    UNROLLED for (int i = 0; i < 2; i++)
        pattern_load(momenta[i], 4, e.slots + t->momenta[i], SHARES_ALL, NULL);
    triple_momenta(momenta[0], momenta[1], (holds_a ? x[0] : y) + f.a_slots);
  }
  do {
    UNROLLED for (int h = 0; h < at_once; h++, held++) {
      spread_load(e, x[h], held_slots, held->from, 0);
      UNROLLED for (int i = 0; i < held_slots; i++) x[h][i] *= coefficient;
      own[h] = sums + held->sum;
    }
    const block_state *other = passed;
    do {
      pattern_load(y, passed_slots, e.slots + other->from.first, kind, pattern);
      UNROLLED for (int h = 0; h < at_once; h++) {
        real out[MAX_STATE_SLOTS], *sum = own[h] + other->sum;
        copy_slots(out, sum, f.out_slots);
        vertex_apply(f.kernel, holds_a ? x[h] : y, holds_a ? y : x[h], out);
        copy_slots(sum, out, f.out_slots);
      }
    } while (++other != end);
  } while (held != passed);
}

KERNEL_INLINE void block_side(event_memory e, const block_term *t, const block_state *held, form f,
                              bool holds_a, real *sums) {
  const sharing kind = held[t->held_count].from.sharing;
  const int at_once = block_holds_two(f.kernel, holds_a) ? 2 : 1;
  if (kind == SHARES_ALL && at_once == 2 && t->held_count % 2)
    block_pass(e, t, held, f, holds_a, 1, SHARES_ALL, sums);
  else if (kind == SHARES_ALL)
    block_pass(e, t, held, f, holds_a, at_once, SHARES_ALL, sums);
  else if (kind == SHARES_TWO_PIECES)
    block_pass(e, t, held, f, holds_a, at_once, SHARES_TWO_PIECES, sums);
  else
    block_pass(e, t, held, f, holds_a, at_once, SHARES_FOUR_PIECES, sums);
}

#define DEFINE_BLOCK(KERNEL, name, a_slots, b_slots, out_slots, flops)                             \
  static void name##_block(const event_memory *e, const block_term *t, const block_state *states,  \
                           real *sums) {                                                           \
    const form f = {KERNEL_##KERNEL, a_slots, b_slots, out_slots};                                 \
    if (KERNEL_HAS_BLOCKS(KERNEL_##KERNEL) && t->holds_a)                                          \
      block_side(*e, t, states, f, true, sums);                                                    \
    else if (KERNEL_HAS_BLOCKS(KERNEL_##KERNEL))                                                   \
      block_side(*e, t, states, f, false, sums);                                                   \
  }
PRODUCT_KERNELS(DEFINE_BLOCK) /* NOLINT(misc-redundant-expression) */

KERNEL_INLINE void block_store(event_memory e, const bundle *b, const real *sums, int width) {
  int32_t offsets[LANES];
  UNROLLED for (int lane = 0; lane < LANES; lane++) offsets[lane] = lane * width;
  const size_t slots = (size_t)b->block_size * width;
  double *out = e.slots + b->out.first;
  for (size_t i = 0; i < slots; i += width)
    lanes_store(sums + i, width, out + i * LANES, offsets);
}

/* Returns the next block's first term. */
static __attribute__((noinline)) const block_term *
block_run(const event_memory *e, const bundled_plan *p, const bundle *b, const block_term *t) {
#define BLOCK_ROW(KERNEL, name, ...) [KERNEL_##KERNEL] = name##_block,
  static void (*const adders[])(const event_memory *, const block_term *, const block_state *,
                                real *) = {PRODUCT_KERNELS(BLOCK_ROW)};
  real sums[BLOCK_SUMS];
  memset(sums, 0, sizeof *sums * b->block_size * b->width);
  for (const block_term *end = t + b->term_count; t != end; t++)
    adders[t->kernel](e, t, p->block_states + t->states, sums + t->first_sum);
#define STORE_CASE(width)                                                                          \
  case width:                                                                                      \
    block_store(*e, b, sums, width);                                                               \
    break;
  switch (b->width) { CELL_WIDTHS(STORE_CASE) }
  return t;
}

#endif
