/* The CPU's loops around the arithmetic of each operation. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_LOOPS_H
#define FPE_ME_BACKENDS_CPU_LOOPS_H

#include "matrix_elements/backends/cpu/followers.h"
#include "matrix_elements/backends/cpu/row_loops.h"

/* What is known of a kernel at compile time. */
typedef struct form {
  kernel kernel;
  int a_slots, b_slots, out_slots;
} form;

/* One operand's states, and where each falls in the result. */
typedef struct operand {
  size_t slot, step;
  const uint32_t *offsets, *end;
} operand;

/* Held states of four slots fill half the registers: AVX-512 has 32, and AVX2 16. */
enum { CHAIN_STATES = 4, MOST_HELD = KERNEL_BYTES == 64 ? 4 : 2 };

/* Keeps `held` states of one operand in registers, and runs through the other's. */
KERNEL_INLINE void product_pass(const machine *m, const operation *op, form f, bool accumulate,
                                bool holds_a, int held) {
  const uint32_t *a_table = m->tables + op->a_table, *b_table = m->tables + op->b_table;
  const operand a = {op->a, op->a_step, a_table, a_table + op->a_count};
  const operand b = {op->b, op->b_step, b_table, b_table + op->b_count};
  const operand outer = holds_a ? a : b, inner = holds_a ? b : a;
  const int outer_slots = holds_a ? f.a_slots : f.b_slots;
  const int inner_slots = holds_a ? f.b_slots : f.a_slots;
  const real coefficient = real_of((number)op->coefficient);
  FOR_EACH_TILE(m, tile) {
    real x[MOST_HELD][MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS], *outs[MOST_HELD];
    if (f.kernel == KERNEL_TRIPLE)
      triple_momenta(tile + op->c, tile + op->d, x[0] + f.a_slots);
    const real *outer_state = tile + outer.slot;
    const uint32_t *outer_offset = outer.offsets;
    do {
      UNROLLED for (int h = 0; h < held; h++, outer_state += outer.step) {
        UNROLLED for (int i = 0; i < outer_slots; i++) x[h][i] = coefficient * outer_state[i];
        outs[h] = tile + op->out + *outer_offset++;
      }
      const real *inner_state = tile + inner.slot;
      const uint32_t *inner_offset = inner.offsets;
      do {
        load_slots(y, inner_state, inner_slots);
        UNROLLED for (int h = 0; h < held; h++) {
          real *target = outs[h] + *inner_offset;
          load_or_clear(out, target, f.out_slots, accumulate);
          vertex_apply(f.kernel, holds_a ? x[h] : y, holds_a ? y : x[h], out);
          copy_slots(target, out, f.out_slots);
        }
        inner_state += inner.step;
      } while (++inner_offset != inner.end);
    } while (outer_offset != outer.end);
  }
}

/* An operation whose `a` has one state, and its followers, on `held` states of `b` at a time. */
KERNEL_INLINE void product_chain(const machine *m, const operation *op, form f, bool accumulate,
                                 int held) {
  const uint32_t *offsets = m->tables + op->b_table;
  const operation *last = op + op->followers;
  const size_t count = op->b_count, step = op->b_step;
  FOR_EACH_TILE(m, tile) {
    size_t state = 0;
    do {
      real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[CHAIN_STATES][MAX_STATE_SLOTS];
      real *targets[CHAIN_STATES];
      UNROLLED for (int h = 0; h < held; h++) {
        targets[h] = tile + op->out + offsets[state + h];
        load_or_clear(out[h], targets[h], f.out_slots, accumulate);
      }
      const operation *next = op;
      do {
        const real coefficient = real_of((number)next->coefficient), *b = tile + next->b;
        load_slots(x, tile + next->a, f.a_slots);
        if (held > 1)
          UNROLLED for (int i = 0; i < f.a_slots; i++) x[i] *= coefficient;
        UNROLLED for (int h = 0; h < held; h++) {
          copy_slots(y, b + (state + h) * (held > 1 ? (size_t)f.b_slots : step), f.b_slots);
          if (held > 1)
            vertex_apply(f.kernel, x, y, out[h]);
          else
            vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x, y, out[h]);
        }
      } while (next++ != last);
      UNROLLED for (int h = 0; h < held; h++) copy_slots(targets[h], out[h], f.out_slots);
    } while ((state += held) != count);
  }
}

/* With few states and many tiles, the tiles make the longer inner loop. */
KERNEL_INLINE void product_across(const machine *m, const operation *op, form f, bool accumulate) {
  const uint32_t *a_table = m->tables + op->a_table, *b_table = m->tables + op->b_table;
  const real coefficient = real_of((number)op->coefficient);
  for (size_t i = 0; i < op->a_count; i++)
    for (size_t j = 0; j < op->b_count; j++) {
      const size_t a = op->a + i * op->a_step, b = op->b + j * op->b_step;
      const size_t target = op->out + a_table[i] + b_table[j];
      FOR_EACH_TILE(m, tile) {
        real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
        load_slots(x, tile + a, f.a_slots);
        load_slots(y, tile + b, f.b_slots);
        load_or_clear(out, tile + target, f.out_slots, accumulate);
        vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x, y, out);
        copy_slots(tile + target, out, f.out_slots);
      }
    }
}

/* Followers on any states. Each has a table of the two offsets of the states for each cell. */
KERNEL_INLINE void product_cells(const machine *m, const operation *op, form f, bool accumulate) {
  enum { AT_ONCE = 2 };
  const operation *last = op + op->followers;
  const uint32_t *tables = m->tables;
  const size_t cells = (size_t)op->a_count * op->b_count;
  FOR_EACH_TILE(m, tile) {
    real *target = tile + op->out;
    for (size_t cell = 0; cell < cells; cell += AT_ONCE, target += (size_t)AT_ONCE * f.out_slots) {
      real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
      load_or_clear(out, target, AT_ONCE * f.out_slots, accumulate);
      const operation *next = op;
      do {
        const real coefficient = real_of((number)next->coefficient);
        const uint32_t *pairs = tables + next->a_table + 2 * cell;
        const real *a = tile + next->a, *b = tile + next->b;
        UNROLLED for (size_t h = 0; h < AT_ONCE; h++) {
          load_slots(x, a + pairs[2 * h], f.a_slots);
          copy_slots(y, b + pairs[2 * h + 1], f.b_slots);
          vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x, y,
                              out + h * f.out_slots);
        }
      } while (next++ != last);
      copy_slots(target, out, AT_ONCE * f.out_slots);
    }
  }
}

/* Picks the loop that loads and stores least. Each takes time to compile, so only the builds for
 * AVX have them all. */
KERNEL_INLINE void product_loop(const machine *m, const operation *op, form f, bool accumulate) {
  const bool is_tuned = KERNEL_BYTES >= 32, is_triple = f.kernel == KERNEL_TRIPLE;
  const bool is_ordered = is_triple || f.out_slots <= 2 || f.a_slots == 8;
  const bool is_dot = is_tuned && (f.kernel == KERNEL_BRACKET || f.kernel == KERNEL_DOT);
  const bool has_followers = !is_triple && op->followers;
  const bool is_scaled_row = is_tuned && f.b_slots == 2 && op->a_count == 1;
  const bool is_light = f.a_slots + f.b_slots + f.out_slots <= 9;
  const size_t pairs = (size_t)op->a_count * op->b_count;
  if (is_tuned && is_light && !has_followers && pairs <= (m->has_many_tiles ? 4 : 1))
    product_across(m, op, f, accumulate);
  else if (f.kernel == KERNEL_SCALE_FOUR && has_followers)
    product_cells(m, op, f, accumulate);
  else if (is_scaled_row && op->b_count % CHAIN_STATES == 0)
    product_chain(m, op, f, accumulate, CHAIN_STATES);
  else if (is_scaled_row && op->b_count % 3 == 0)
    product_chain(m, op, f, accumulate, 3);
  else if (f.kernel != KERNEL_SCALE_FOUR && (has_followers || (!is_triple && pairs == 1)))
    product_chain(m, op, f, accumulate, 1);
  else if (is_tuned && f.kernel == KERNEL_MIXED_DOT && op->b_count % MOST_HELD == 0)
    product_pass(m, op, f, accumulate, false, MOST_HELD);
  else if (is_dot && op->a_count % MOST_HELD == 0)
    product_pass(m, op, f, accumulate, true, MOST_HELD);
  else if (is_dot && MOST_HELD > 2 && op->a_count % 3 == 0)
    product_pass(m, op, f, accumulate, true, 3);
  else if (is_dot && MOST_HELD > 2 && op->a_count % 2 == 0)
    product_pass(m, op, f, accumulate, true, 2);
  else if (is_tuned && !is_ordered && op->a_count > op->b_count)
    product_pass(m, op, f, accumulate, false, 1);
  else
    product_pass(m, op, f, accumulate, true, 1);
}

KERNEL_INLINE void sum_loop(const machine *m, const operation *op, form f, bool accumulate) {
  const real coefficient = real_of((number)op->coefficient);
  FOR_EACH_TILE(m, tile) {
    real sum[MAX_STATE_SLOTS], *out = tile + op->out;
    const real *a = tile + op->a, *b = tile + op->b;
    load_or_clear(sum, out, f.out_slots, false);
    unsigned left = op->a_count;
    do {
      real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS];
      load_slots(x, a, f.a_slots);
      load_slots(y, b, f.b_slots);
      vertex_apply(f.kernel, x, y, sum);
      a += f.a_slots;
      b += f.b_slots;
    } while (--left);
    UNROLLED for (int i = 0; i < f.out_slots; i++) {
      out[i] = accumulate ? out[i] + coefficient * sum[i] : coefficient * sum[i];
    }
  }
}

KERNEL_INLINE void state_loop(const machine *m, const operation *op, form f, bool accumulate) {
  (void)accumulate;
  const double *constants = m->plan->constants + op->c;
  const number mass = (number)constants[0], width = (number)constants[1];
  state_input in = {.sign = real_of((number)op->coefficient),
                    .wave_scale = (number)m->guard->wave_scale,
                    .least = m->least_denominator};
  FOR_EACH_TILE(m, tile) {
    real out[MAX_STATE_SLOTS];
    UNROLLED for (int i = 0; i < 4; i++) in.p[i] = in.sign * tile[op->a + i];
    in.mass = mass * tile[SLOT_UNIT];
    in.width = width * tile[SLOT_UNIT];
    truth trouble = state_apply(f.kernel, &in, out);
    tile[SLOT_TROUBLE] = real_select(trouble, real_of(1), tile[SLOT_TROUBLE]);
    copy_slots(tile + op->out, out, f.out_slots);
  }
}

/* One function for each kernel that writes, and one for each that adds. */
#define DEFINE_RUN(loop, KERNEL, name, a_slots, b_slots, out_slots)                                \
  static void run_##name(const machine *m, const operation *op) {                                  \
    const form f = {KERNEL_##KERNEL, a_slots, b_slots, out_slots};                                 \
    if (op->accumulate)                                                                            \
      loop(m, op, f, true);                                                                        \
    else                                                                                           \
      loop(m, op, f, false);                                                                       \
  }
#define DEFINE_PRODUCT(KERNEL, name, a, b, out, flops)                                             \
  DEFINE_RUN(product_loop, KERNEL, name, a, b, out)
#define DEFINE_SUM(KERNEL, name, a, b, out, flops) DEFINE_RUN(sum_loop, KERNEL, name, a, b, out)
#define DEFINE_STATE(KERNEL, name, a, b, out, flops) DEFINE_RUN(state_loop, KERNEL, name, a, b, out)
PRODUCT_KERNELS(DEFINE_PRODUCT)
SUM_KERNELS(DEFINE_SUM)
STATE_KERNELS(DEFINE_STATE)

static void run_operations(const machine *m, size_t count) {
#define RUNNER(KERNEL, name, ...) [KERNEL_##KERNEL] = run_##name,
  static void (*const runners[])(const machine *, const operation *) = {
      [KERNEL_COMBINE] = run_combine,
      [KERNEL_ZERO] = run_zero,
      [KERNEL_ROTATE] = run_rotate,
      [KERNEL_MIX] = run_mix,
      [KERNEL_SQUARE] = run_square,
      [KERNEL_COLLECT] = run_collect,
      PRODUCT_KERNELS(RUNNER) SUM_KERNELS(RUNNER) STATE_KERNELS(RUNNER)};
  for (const operation *op = m->plan->operations, *end = op + count; op != end; op++) {
    runners[op->kernel](m, op);
    op += followers_of(op);
  }
}

#endif
