/* One thread's share of an operation, on operands whose places are known. Both kernels are made of
 * these: the straight one calls them with constants, and the tiled one from its tables. */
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

KERNEL_INLINE void product_add(kernel which, int a_slots, int b_slots, int out_slots, real *cell,
                               real coefficient, const real *a_state, const real *b_state,
                               const real *c, const real *d) {
  real a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS];
  slots_load(a, a_state, a_slots);
  slots_load(b, b_state, b_slots);
  if (which == KERNEL_TRIPLE) {
    real pa[4], pb[4];
    slots_load(pa, c, 4);
    slots_load(pb, d, 4);
    triple_momenta(pa, pb, a + a_slots);
  }
#if defined(KERNEL_STRAIGHT) /* where a scaled state serves many cells */
  out_slots = a_slots;
#endif
  vertex_apply_scaled(which, a_slots, out_slots, coefficient, a, b, cell);
}

/* One state of a sum. */
KERNEL_INLINE void sum_add(kernel which, int a_slots, int b_slots, int out_slots, real *cell,
                           real coefficient, const real *a_state, const real *b_state) {
  real a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS], part[CELL_SLOTS];
  slots_load(a, a_state, a_slots);
  slots_load(b, b_state, b_slots);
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
  UNROLLED for (int half = 0; half < 2; half++) {
    real x[MAX_MIXED_ROWS];
    UNROLLED for (int k = 0; k < corners; k++) {
      slots_load(x + k, first + SLOT_READ(offsets[k]) + rotated_part(k, half), 1);
    }
    rotate(x, corners, half);
    UNROLLED for (int k = 0; k < corners; k++) {
      slots_store(first + SLOT_READ(offsets[k]) + rotated_part(k, half), x + k, 1);
    }
  }
}

KERNEL_INLINE narrow narrow_load(const real *row, unsigned column) {
  return (narrow)SLOT_READ(((const narrow_slot *)row)[column]);
}

KERNEL_INLINE void narrow_store(real *row, unsigned column, real x) {
  SLOT_WRITE(((narrow_slot *)row)[column]) = (narrow)x;
}

KERNEL_INLINE narrow colour_constant(const gpu_arguments *arguments, unsigned index) {
  return READ(((const narrow *)arguments->colour_constants)[index]);
}

KERNEL_INLINE void square_column(const gpu_arguments *arguments, real *out, const real *block,
                                 unsigned column, unsigned rows, unsigned pitch, unsigned u) {
  narrow total = 0;
  UNROLLED for (unsigned i = 0; i < rows; i += 2) {
    narrow even = (narrow)-0.0, odd = (narrow)-0.0;
    UNROLLED for (unsigned j = i; j < rows; j++, u += 2) {
      const narrow x = narrow_load(block + j * pitch, column);
      even += colour_constant(arguments, u) * x;
      odd += colour_constant(arguments, u + 1) * x;
    }
    total = total + even * even + odd * odd;
  }
  narrow_store(out, column, total);
}

/* One block's part of a helicity's weight. */
KERNEL_INLINE narrow collect_part(const real *squares, unsigned helicity) {
  return narrow_load(squares, 2 * helicity) + narrow_load(squares, 2 * helicity + 1);
}

#endif
