/* One thread's share of an operation, on operands whose places are known. The straight kernel calls
 * these with constants, and the tiled one from its tables. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_ITEMS_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_ITEMS_H

#define OUT_SLOTS(KERNEL, name, a_slots, b_slots, out_slots, ...) char name[out_slots];
union widest_cell {
  PRODUCT_KERNELS(OUT_SLOTS) SUM_KERNELS(OUT_SLOTS)
};
enum { CELL_SLOTS = sizeof(union widest_cell) };

/* Adding to -0 changes no number, so the compiler leaves that step out. */
KERNEL_INLINE void cell_clear(real *cell, int width) {
  UNROLLED for (int i = 0; i < width; i++) cell[i] = (real)-0.0;
}

KERNEL_INLINE void cell_add(real *cell, real coefficient, const real *part, int width) {
  UNROLLED for (int i = 0; i < width; i++) cell[i] += coefficient * part[i];
}

KERNEL_INLINE void momenta_append(real *a, const real *pa, const real *pb) {
  triple_momenta(pa, pb, a + 4);
}

/* The coefficient goes to `a`, where a scaled state serves many cells. */
KERNEL_INLINE void product_add(kernel which, int a_slots, real *cell, real coefficient,
                               const real *a_state, const real *b_state, const real *pa,
                               const real *pb) {
  real a[MAX_STATE_SLOTS];
  slots_load(a, a_state, a_slots);
  if (which == KERNEL_TRIPLE)
    momenta_append(a, pa, pb);
  vertex_apply_scaled(which, a_slots, a_slots, coefficient, a, b_state, cell);
}

/* One state of a sum. */
KERNEL_INLINE void sum_add(kernel which, int out_slots, real *cell, real coefficient, const real *a,
                           const real *b) {
  real part[CELL_SLOTS];
  cell_clear(part, out_slots);
  vertex_apply(which, a, b, part);
  cell_add(cell, coefficient, part, out_slots);
}

KERNEL_INLINE truth state_write(kernel which, int out_slots, const gpu_arguments *arguments,
                                real *out, real sign, const real *momentum, const real *inputs,
                                unsigned constant) {
  const real *constants = (const real *)arguments->constants + constant;
  const real unit = SLOT_READ(inputs[SLOT_UNIT]);
  state_input in;
  in.p[3] = 0;
  slots_load(in.p, momentum, which == KERNEL_NUMBERS ? 3 : 4); /* whose inputs are not aligned */
  UNROLLED for (int i = 0; i < 4; i++) in.p[i] *= sign;
  in.mass = READ(constants[0]) * unit;
  in.width = READ(constants[1]) * unit;
  in.sign = sign;
  in.wave_scale = (number)arguments->limits.wave_scale;
  in.least = (number)arguments->least_denominator;
  real state[MAX_STATE_SLOTS];
  const truth trouble = state_apply(which, &in, state);
  slots_store(out, state, out_slots);
  return trouble;
}

/* ---- Rows ---- */

KERNEL_INLINE void rotate_corners(real *first, const int *offsets, int corners) {
  real halves[2][MAX_MIXED_ROWS], parts[2];
  UNROLLED for (int k = 0; k < corners; k++) {
    slots_load(parts, first + offsets[k], 2);
    UNROLLED for (int half = 0; half < 2; half++) halves[half][k] = parts[rotated_part(k, half)];
  }
  UNROLLED for (int half = 0; half < 2; half++) rotate(halves[half], corners, half);
  UNROLLED for (int k = 0; k < corners; k++) {
    UNROLLED for (int half = 0; half < 2; half++) parts[rotated_part(k, half)] = halves[half][k];
    slots_store(first + offsets[k], parts, 2);
  }
}

/* These take `count` columns, one or two, from `column` on. */

KERNEL_INLINE void mix_columns(const real *const *from, real *const *to, int rows, unsigned column,
                               int count) {
  real columns[2][MAX_MIXED_ROWS], x[2];
  UNROLLED for (int i = 0; i < rows; i++) {
    slots_load(x, from[i] + column, count);
    UNROLLED for (int k = 0; k < count; k++) columns[k][i] = x[k];
  }
  UNROLLED for (int k = 0; k < count; k++) hadamard(columns[k], rows);
  UNROLLED for (int i = 0; i < rows; i++) {
    narrow mixed[2];
    UNROLLED for (int k = 0; k < count; k++) mixed[k] = (narrow)columns[k][i];
    narrows_store(to[i], column, mixed, count);
  }
}

KERNEL_INLINE narrow colour_constant(const gpu_arguments *arguments, unsigned index) {
  return READ(((const narrow *)arguments->colour_constants)[index]);
}

KERNEL_INLINE void square_columns(const gpu_arguments *arguments, real *out, const real *block,
                                  unsigned rows, unsigned pitch, unsigned u, unsigned column,
                                  int count) {
  const narrow *factors = (const narrow *)arguments->colour_constants + u;
  narrow totals[2] = {0, 0};
  UNROLLED for (unsigned i = 0; i < rows; i += 2) {
    narrow even[2] = {(narrow)-0.0, (narrow)-0.0}, odd[2] = {(narrow)-0.0, (narrow)-0.0}, x[2];
    UNROLLED for (unsigned j = i; j < rows; j++, factors += 2) {
      narrows_load(x, block + j * pitch, column, count);
      UNROLLED for (int k = 0; k < count; k++) {
        even[k] += READ(factors[0]) * x[k];
        odd[k] += READ(factors[1]) * x[k];
      }
    }
    UNROLLED for (int k = 0; k < count; k++) {
      totals[k] = totals[k] + even[k] * even[k] + odd[k] * odd[k];
    }
  }
  narrows_store(out, column, totals, count);
}

/* One block's part of a helicity's weight. */
KERNEL_INLINE narrow collect_part(const real *squares, unsigned helicity) {
  narrow parts[2];
  narrows_load(parts, squares, 2 * helicity, 2);
  return parts[0] + parts[1];
}

#endif
