/* The CPU's loops around the arithmetic of each operation. Part of kernel.c. */
#ifndef FPE_ME_KERNELS_LOOPS_H
#define FPE_ME_KERNELS_LOOPS_H

#include "matrix_elements/kernels/simd.h"
#include "matrix_elements/plan/plan.h"

#include "matrix_elements/kernels/vertices.h"

#include "matrix_elements/kernels/states.h"

/* Each operation runs on several workspaces, one after another in memory, before the next starts:
 * a small process would otherwise spend its time choosing operations. */
typedef struct machine {
  const plan *plan;
  const guard *guard;
  const uint32_t *tables;
  real *first, *end;
  size_t slots;
  number least_denominator;
} machine;

#define FOR_EACH_TILE(m, tile)                                                                     \
  for (real * (tile) = (m)->first, *end_ = (m)->end; (tile) != end_; (tile) += (m)->slots)

KERNEL_INLINE void copy_slots(real *to, const real *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = from[i];
}

KERNEL_INLINE void load_or_clear(real *to, const real *from, int count, bool load) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = load ? from[i] : real_of(0);
}

/* What is known of a kernel at compile time. */
typedef struct form {
  kernel kernel;
  int a_slots, b_slots, out_slots;
} form;

KERNEL_INLINE void product_loop(const machine *m, const operation *op, form f, bool accumulate) {
  const real coefficient = real_of((number)op->coefficient);
  const uint32_t *a_table = m->tables + op->a_table, *a_end = a_table + op->a_count;
  const uint32_t *b_table = m->tables + op->b_table, *b_end = b_table + op->b_count;
  const size_t a_step = op->a_step, b_step = op->b_step;
  FOR_EACH_TILE(m, tile) {
    real a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS], out[MAX_STATE_SLOTS];
    if (f.kernel == KERNEL_TRIPLE)
      triple_momenta(tile + op->c, tile + op->d, a + f.a_slots);
    const real *a_state = tile + op->a;
    const uint32_t *a_offset = a_table;
    do {
      UNROLLED for (int i = 0; i < f.a_slots; i++) a[i] = coefficient * a_state[i];
      real *outs = tile + op->out + *a_offset;
      const real *b_state = tile + op->b;
      const uint32_t *b_offset = b_table;
      do {
        real *target = outs + *b_offset;
        copy_slots(b, b_state, f.b_slots);
        load_or_clear(out, target, f.out_slots, accumulate);
        vertex_apply(f.kernel, a, b, out);
        copy_slots(target, out, f.out_slots);
        b_state += b_step;
      } while (++b_offset != b_end);
      a_state += a_step;
    } while (++a_offset != a_end);
  }
}

KERNEL_INLINE void sum_loop(const machine *m, const operation *op, form f, bool accumulate) {
  const real coefficient = real_of((number)op->coefficient);
  FOR_EACH_TILE(m, tile) {
    real sum[MAX_STATE_SLOTS], *out = tile + op->out;
    const real *a = tile + op->a, *b = tile + op->b;
    load_or_clear(sum, out, f.out_slots, false);
    unsigned left = op->a_count;
    do {
      vertex_apply(f.kernel, a, b, sum);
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
  state_input in = {.sign = (number)op->coefficient,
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

static void run_zero(const machine *m, const operation *op) {
  FOR_EACH_TILE(m, tile) {
    for (size_t i = 0; i < op->a_count; i++)
      tile[op->out + i] = real_of(0);
  }
}

static void run_rotate(const machine *m, const operation *op) {
  const uint32_t *table = m->tables + op->a_table;
  FOR_EACH_TILE(m, tile) {
    for (size_t i = 0; i < op->a_count; i++) {
      real *x = tile + op->out + table[i];
      rotate(x, x + op->c);
    }
  }
}

static void run_rotate_two(const machine *m, const operation *op) {
  const uint32_t *table = m->tables + op->a_table;
  const size_t corners[4] = {0, op->c, op->d, (size_t)op->c + op->d};
  FOR_EACH_TILE(m, tile) {
    for (size_t i = 0; i < op->a_count; i++) {
      real *first = tile + op->out + table[i], x[4][2];
      UNROLLED for (int k = 0; k < 4; k++) copy_slots(x[k], first + corners[k], 2);
      rotate(x[0], x[1]);
      rotate(x[2], x[3]);
      rotate(x[0], x[2]);
      rotate(x[1], x[3]);
      UNROLLED for (int k = 0; k < 4; k++) copy_slots(first + corners[k], x[k], 2);
    }
  }
}

KERNEL_INLINE void mix_loop(const machine *m, const operation *op, int rows) {
  const uint32_t *from = m->tables + op->a_table, *to = m->tables + op->b_table;
  const size_t length = op->b_count;
  FOR_EACH_TILE(m, tile) {
    const real *in[MAX_MIXED_ROWS];
    narrow *out[MAX_MIXED_ROWS];
    UNROLLED for (int g = 0; g < rows; g++) {
      in[g] = tile + from[g];
      out[g] = (narrow *)(tile + to[g]);
    }
    for (size_t column = 0; column < length; column++) {
      real x[MAX_MIXED_ROWS];
      UNROLLED for (int g = 0; g < rows; g++) x[g] = in[g][column];
      hadamard(x, rows);
      UNROLLED for (int g = 0; g < rows; g++) out[g][column] = CONVERT(x[g], narrow);
    }
  }
}

static void run_mix(const machine *m, const operation *op) {
  switch (op->a_count) {
  case 1:
    mix_loop(m, op, 1);
    break;
  case 2:
    mix_loop(m, op, 2);
    break;
  case 4:
    mix_loop(m, op, 4);
    break;
  case 8:
    mix_loop(m, op, 8);
    break;
  default:
    mix_loop(m, op, MAX_MIXED_ROWS);
  }
}

#if defined(KERNEL_FLOAT) || defined(KERNEL_MIXED)
typedef float colour_constant;
#define COLOUR_CONSTANTS float_constants
#else
typedef double colour_constant;
#define COLOUR_CONSTANTS constants
#endif

/* Two rows of U by four registers of columns: eight sums, enough to keep two FMA units busy. */
enum { SQUARE_COLUMNS = 4 };

KERNEL_INLINE void square_columns(const packed *x, size_t rows, size_t pitch,
                                  const colour_constant *u, packed *total) {
  for (size_t i = 0; i < rows; i += 2, x += 2 * pitch) {
    packed even[SQUARE_COLUMNS], odd[SQUARE_COLUMNS];
    UNROLLED for (int c = 0; c < SQUARE_COLUMNS; c++) {
      even[c] = (colour_number)u[0] * x[c];
      odd[c] = (packed){0};
    }
    u += 2;
    const packed *row = x + pitch;
    for (size_t j = i + 1; j < rows; j++, row += pitch, u += 2) {
      UNROLLED for (int c = 0; c < SQUARE_COLUMNS; c++) {
        even[c] += (colour_number)u[0] * row[c];
        odd[c] += (colour_number)u[1] * row[c];
      }
    }
    UNROLLED for (int c = 0; c < SQUARE_COLUMNS; c++) {
      total[c] = total[c] + even[c] * even[c] + odd[c] * odd[c];
    }
  }
}

static void run_square(const machine *m, const operation *op) {
  const colour_constant *u = m->plan->COLOUR_CONSTANTS + op->d;
  const size_t length = op->b_count * sizeof(narrow) / sizeof(packed);
  const size_t pitch = op->c * sizeof(real) / sizeof(packed), rows = op->a_count;
  const bool accumulate = op->accumulate;
  FOR_EACH_TILE(m, tile) {
    const packed *x = (const packed *)(tile + op->a);
    packed *out = (packed *)(tile + op->out);
    for (size_t column = 0; column < length; column += SQUARE_COLUMNS) {
      packed total[SQUARE_COLUMNS];
      UNROLLED for (int c = 0; c < SQUARE_COLUMNS; c++) {
        total[c] = accumulate ? out[column + c] : (packed){0};
      }
      square_columns(x + column, rows, pitch, u, total);
      UNROLLED for (int c = 0; c < SQUARE_COLUMNS; c++) out[column + c] = total[c];
    }
  }
}

static void run_collect(const machine *m, const operation *op) {
  const uint32_t *table = m->tables + op->a_table;
  const colour_constant *factors = m->plan->COLOUR_CONSTANTS + op->d;
  FOR_EACH_TILE(m, tile) {
    const narrow *squares = (const narrow *)(tile + op->a);
    for (size_t i = 0; i < op->a_count; i++)
      tile[op->out + table[i]] =
          CONVERT((colour_number)factors[i] * (squares[2 * i] + squares[2 * i + 1]), real);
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
      [KERNEL_ZERO] = run_zero,
      [KERNEL_ROTATE] = run_rotate,
      [KERNEL_ROTATE_TWO] = run_rotate_two,
      [KERNEL_MIX] = run_mix,
      [KERNEL_SQUARE] = run_square,
      [KERNEL_COLLECT] = run_collect,
      PRODUCT_KERNELS(RUNNER) SUM_KERNELS(RUNNER) STATE_KERNELS(RUNNER)};
  for (const operation *op = m->plan->operations, *end = op + count; op != end; op++)
    runners[op->kernel](m, op);
}

#endif
