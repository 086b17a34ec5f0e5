/* The CPU's loops over rows of amplitudes. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_ROW_LOOPS_H
#define FPE_ME_BACKENDS_CPU_ROW_LOOPS_H

#include "matrix_elements/backends/cpu/kernel.h"
#include "matrix_elements/backends/cpu/machine.h"

#include "matrix_elements/backends/kernels/rows.h"

static void run_combine(const machine *m, const operation *op) {
  const uint32_t *table = m->tables + op->a_table;
  const size_t terms = op->a_count, length = op->b_count;
  FOR_EACH_TILE(m, tile) {
    for (size_t column = 0; column < length; column += ROW_GRAIN) {
      real sum[ROW_GRAIN];
      load_or_clear(sum, tile, ROW_GRAIN, false);
      for (size_t k = 0; k < terms; k++) {
        const real *x = tile + table[k] + column;
        number factor = (number)m->plan->NUMBER_CONSTANTS[op->d + k];
        UNROLLED for (int i = 0; i < ROW_GRAIN; i++) sum[i] += factor * x[i];
      }
      copy_slots(tile + op->out + column, sum, ROW_GRAIN);
    }
  }
}

static void run_zero(const machine *m, const operation *op) {
  FOR_EACH_TILE(m, tile) {
    for (size_t i = 0; i < op->a_count; i++)
      tile[op->out + i] = real_of(0);
  }
}

/* With a `norm`, it also does that operation, on the amplitudes as it reads them. */
KERNEL_INLINE void rotate_loop(const machine *m, const operation *op, const operation *norm,
                               bool has_norm, int corners) {
  enum { SUMS = KERNEL_BYTES == 64 ? 4 : 2 };
  const uint32_t *firsts = m->tables + op->a_table, *offsets = m->tables + op->b_table;
  FOR_EACH_TILE(m, tile) {
    real sums[SUMS];
    load_or_clear(sums, tile, SUMS, false);
    for (size_t i = 0; i < op->a_count; i++) {
      real *first = tile + op->out + firsts[i], x[MAX_MIXED_ROWS];
      UNROLLED for (int half = 0; half < 2; half++) {
        UNROLLED for (int k = 0; k < corners; k++) {
          x[k] = first[offsets[k] + rotated_part(k, half)];
          if (has_norm)
            sums[k % SUMS] += x[k] * x[k];
        }
        rotate(x, corners, half);
        UNROLLED for (int k = 0; k < corners; k++) first[offsets[k] + rotated_part(k, half)] = x[k];
      }
    }
    UNROLLED for (int i = 1; i < SUMS; i++) sums[0] += sums[i];
    if (has_norm)
      tile[norm->out] = (number)norm->coefficient * sums[0];
  }
}

static void run_rotate(const machine *m, const operation *op) {
  WITH_CONSTANT(1 << op->b_count, corners,
                if (corners > 1) rotate_loop(m, op, NULL, false, corners));
}

KERNEL_INLINE void rotate_and_norm(const machine *m, const operation *op) {
  WITH_CONSTANT(1 << op[1].b_count, corners,
                if (corners > 1) rotate_loop(m, op + 1, op, true, corners));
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
  WITH_CONSTANT(op->a_count, rows, mix_loop(m, op, rows));
}

#if defined(KERNEL_FLOAT) || defined(KERNEL_MIXED)
typedef float colour_constant;
#define COLOUR_CONSTANTS float_constants
#else
typedef double colour_constant;
#define COLOUR_CONSTANTS constants
#endif

/* The sums for two rows of U fill half the registers. A row is a multiple of the fewer columns,
 * but for that of a single event. */
enum { FEW_COLUMNS = ROW_GRAIN / 2, SQUARE_COLUMNS = KERNEL_BYTES == 64 ? ROW_GRAIN : FEW_COLUMNS };

/* The processor fetches ahead in so many rows by itself. */
enum { MOST_ROWS_IN_STREAMS = 8 };

KERNEL_INLINE void square_columns(const operation *op, const colour_constant *u, real *tile,
                                  size_t column, int columns) {
  const size_t pitch = op->c * sizeof(real) / sizeof(packed), rows = op->a_count;
  const packed *x = (const packed *)(tile + op->a) + column;
  packed *out = (packed *)(tile + op->out) + column, total[SQUARE_COLUMNS];
  UNROLLED for (int c = 0; c < columns; c++) total[c] = op->accumulate ? out[c] : (packed){0};
  for (size_t i = 0; i < rows; i += 2, x += 2 * pitch) {
    if (rows > MOST_ROWS_IN_STREAMS)
      UNROLLED for (size_t byte = 0; byte < sizeof(packed) * columns; byte += CACHE_LINE) {
        __builtin_prefetch((const char *)(x + columns) + byte);
        __builtin_prefetch((const char *)(x + pitch + columns) + byte);
      }
    packed even[SQUARE_COLUMNS], odd[SQUARE_COLUMNS];
    UNROLLED for (int c = 0; c < columns; c++) {
      even[c] = (colour_number)u[0] * x[c];
      odd[c] = (packed){0};
    }
    u += 2;
    const packed *row = x + pitch;
    for (size_t j = i + 1; j < rows; j++, row += pitch, u += 2) {
      UNROLLED for (int c = 0; c < columns; c++) {
        packed entry = row[c];
        KEEP_IN_REGISTER(entry);
        even[c] += (colour_number)u[0] * entry;
        odd[c] += (colour_number)u[1] * entry;
      }
    }
    UNROLLED for (int c = 0; c < columns; c++) {
      total[c] = total[c] + even[c] * even[c] + odd[c] * odd[c];
    }
  }
  UNROLLED for (int c = 0; c < columns; c++) out[c] = total[c];
}

static void run_square(const machine *shared, const operation *listed) {
  /* Copies, since a store of `packed` could change the originals. */
  const machine copy = *shared, *m = &copy;
  const operation op = *listed;
  const colour_constant *u = m->plan->COLOUR_CONSTANTS + op.d;
  const size_t length = op.b_count * sizeof(narrow) / sizeof(packed);
  FOR_EACH_TILE(m, tile) {
    size_t column = 0;
    for (; column + SQUARE_COLUMNS <= length; column += SQUARE_COLUMNS)
      square_columns(&op, u, tile, column, SQUARE_COLUMNS);
    if (SQUARE_COLUMNS > FEW_COLUMNS && column + FEW_COLUMNS <= length) {
      square_columns(&op, u, tile, column, FEW_COLUMNS);
      column += FEW_COLUMNS;
    }
    for (; column < length; column++)
      square_columns(&op, u, tile, column, 1);
  }
}

static void run_collect(const machine *m, const operation *op) {
  const uint32_t *table = m->tables + op->a_table;
  const colour_constant *factors = m->plan->COLOUR_CONSTANTS + op->d;
  FOR_EACH_TILE(m, tile) {
    const narrow *squares = (const narrow *)(tile + op->a);
    real *out = tile + op->out;
    for (size_t i = 0, count = op->a_count; i < count; i++)
      out[table[i]] =
          CONVERT((colour_number)factors[i] * (squares[2 * i] + squares[2 * i + 1]), real);
  }
}

#endif
