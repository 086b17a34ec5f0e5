/* The CPU's loops around the arithmetic of each operation. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_LOOPS_H
#define FPE_ME_BACKENDS_CPU_LOOPS_H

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
    UNROLLED for (int h = 0; h < held; h++) {
      if (f.kernel == KERNEL_TRIPLE)
        triple_momenta(tile + op->c, tile + op->d, x[h] + f.a_slots);
    }
    const real *outer_state = tile + outer.slot;
    const uint32_t *outer_offset = outer.offsets;
    do {
      UNROLLED for (int h = 0; h < held; h++, outer_state += outer.step) {
        UNROLLED for (int i = 0; i < outer_slots; i++) x[h][i] = coefficient * outer_state[i];
        outs[h] = slot_at(tile + op->out, *outer_offset++);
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
KERNEL_INLINE void product_chain(const machine *m, const operation *op, form f, int held) {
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
        load_or_clear(out[h], targets[h], f.out_slots, false);
      }
      if (op->accumulate)
        UNROLLED for (int h = 0; h < held; h++) copy_slots(out[h], targets[h], f.out_slots);
      const operation *next = op;
      do {
        const real coefficient = real_of((number)next->coefficient),
                   *b = slot_at(tile + state * (held > 1 ? (size_t)f.b_slots : step), next->b);
        load_slots(x, tile + next->a, f.a_slots);
        if (held > 1)
          UNROLLED for (int i = 0; i < f.a_slots; i++) x[i] *= coefficient;
        UNROLLED for (int h = 0; h < held; h++) {
          copy_slots(y, b + (size_t)h * f.b_slots, f.b_slots);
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

KERNEL_INLINE void product_on_tiles(const machine *m, form f, real coefficient, size_t a, size_t b,
                                    size_t target, bool accumulate) {
  FOR_EACH_TILE(m, tile) {
    real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
    load_slots(x, tile + a, f.a_slots);
    load_slots(y, tile + b, f.b_slots);
    load_or_clear(out, tile + target, f.out_slots, accumulate);
    vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x, y, out);
    copy_slots(tile + target, out, f.out_slots);
  }
}

/* One state of each operand. The coefficient of a sum of momenta is always 1. */
KERNEL_INLINE void product_single(const machine *m, const operation *op, form f, bool accumulate) {
  product_on_tiles(m, f, real_of(f.kernel == KERNEL_ADD ? 1 : (number)op->coefficient), op->a,
                   op->b, op->out, accumulate);
}

/* With few states and many tiles, the tiles make the longer inner loop. */
KERNEL_INLINE void product_across(const machine *m, const operation *op, form f, bool accumulate) {
  const uint32_t *a_table = m->tables + op->a_table, *b_table = m->tables + op->b_table;
  const real coefficient = real_of((number)op->coefficient);
  for (size_t i = 0; i < op->a_count; i++)
    for (size_t j = 0; j < op->b_count; j++)
      product_on_tiles(m, f, coefficient, op->a + i * op->a_step, op->b + j * op->b_step,
                       op->out + a_table[i] + b_table[j], accumulate);
}

/* One state of `a`, and a constant `count` of `b`. The kernel must leave its `a` unscaled. */
KERNEL_INLINE void product_fan(const machine *m, const operation *op, form f, bool accumulate,
                               int count) {
  const uint32_t *offsets = m->tables + op->b_table;
  const real coefficient = real_of((number)op->coefficient);
  FOR_EACH_TILE(m, tile) {
    real x[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
    load_slots(x, tile + op->a, f.a_slots);
    UNROLLED for (int j = 0; j < count; j++) {
      real *target = tile + op->out + offsets[j];
      load_or_clear(out, target, f.out_slots, accumulate);
      vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x,
                          tile + op->b + j * (size_t)f.b_slots, out);
      copy_slots(target, out, f.out_slots);
    }
  }
}

/* Followers on any states. Each has a table of the two offsets of the states for each cell. */
KERNEL_INLINE void product_cells(const machine *m, const operation *op, form f, int held) {
  const operation *last = op + op->followers;
  const uint32_t *tables = m->tables;
  const size_t cells = (size_t)op->a_count * op->b_count;
  FOR_EACH_TILE(m, tile) {
    real *target = tile + op->out;
    for (size_t cell = 0; cell < cells; cell += held, target += (size_t)held * f.out_slots) {
      real x[MAX_STATE_SLOTS], y[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
      if (op->accumulate)
        copy_slots(out, target, held * f.out_slots);
      else
        load_or_clear(out, target, held * f.out_slots, false);
      const operation *next = op;
      do {
        const real coefficient = real_of((number)next->coefficient);
        const uint32_t *pairs = tables + next->c + 2 * cell;
        const real *a = slot_at(tile, next->a), *b = slot_at(tile, next->b);
        UNROLLED for (size_t h = 0; h < (size_t)held; h++) {
          load_slots(x, a + pairs[2 * h], f.a_slots);
          copy_slots(y, slot_at(b, pairs[2 * h + 1]), f.b_slots);
          vertex_apply_scaled(f.kernel, f.a_slots, f.out_slots, coefficient, x, y,
                              out + h * f.out_slots);
        }
      } while (next++ != last);
      copy_slots(target, out, held * f.out_slots);
    }
  }
}

/* A fermion's propagator: a slash, and its follower. */
KERNEL_INLINE void product_pair(const machine *m, const operation *op, form f) {
  const int mass_slots = f.a_slots / 4;
  const kernel by_mass = mass_slots == 1 ? KERNEL_SCALE_FOUR : KERNEL_COMPLEX_SCALE_SPINOR;
  const real coefficients[] = {real_of((number)op[0].coefficient),
                               real_of((number)op[1].coefficient)};
  const uint32_t *offsets = m->tables + op->b_table, *end = offsets + op->b_count;
  FOR_EACH_TILE(m, tile) {
    real momentum[8], mass[2], y[4], out[4];
    UNROLLED for (int i = 0; i < f.a_slots; i++) momentum[i] = coefficients[0] * tile[op[0].a + i];
    UNROLLED for (int i = 0; i < mass_slots; i++) mass[i] = coefficients[1] * tile[op[1].a + i];
    const real *slashed = tile + op[0].b, *scaled = tile + op[1].b;
    const uint32_t *offset = offsets;
    do {
      load_or_clear(out, tile, 4, false);
      load_slots(y, slashed, 4);
      vertex_apply(f.kernel, momentum, y, out);
      load_slots(y, scaled, 4);
      vertex_apply(by_mass, mass, y, out);
      copy_slots(tile + op->out + *offset, out, 4);
      slashed += 4;
      scaled += 4;
    } while (++offset != end);
  }
}

KERNEL_INLINE void sum_loop(const machine *m, const operation *op, form f) {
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
    if (op->accumulate)
      UNROLLED for (int i = 0; i < f.out_slots; i++) out[i] += coefficient * sum[i];
    else
      UNROLLED for (int i = 0; i < f.out_slots; i++) out[i] = coefficient * sum[i];
  }
}

/* With `follows_sum`, it first does the ADD that comes before the operation. */
KERNEL_INLINE void state_loop(const machine *m, const operation *op, kernel k, int out_slots,
                              bool follows_sum) {
  const double *constants = m->plan->constants + op->c;
  const number mass = (number)constants[0], width = (number)constants[1];
  state_input in = {.sign = real_of((number)op->coefficient),
                    .wave_scale = (number)m->guard->wave_scale,
                    .least = m->least_denominator};
  FOR_EACH_TILE(m, tile) {
    real out[MAX_STATE_SLOTS];
    if (follows_sum) {
      load_or_clear(in.p, tile, 4, false);
      add(tile + op[-1].a, tile + op[-1].b, in.p);
      copy_slots(tile + op->a, in.p, 4);
    } else {
      UNROLLED for (int i = 0; i < 4; i++) in.p[i] = in.sign * tile[op->a + i];
    }
    in.mass = mass * tile[SLOT_UNIT];
    in.width = width * tile[SLOT_UNIT];
    truth trouble = state_apply(k, &in, out);
    tile[SLOT_TROUBLE] = real_select(trouble, real_of(1), tile[SLOT_TROUBLE]);
    copy_slots(tile + op->out, out, out_slots);
  }
}

#endif
