/* The operations that a plan is made of. Every back end implements these and nothing else.
 *
 * An event has a workspace of slots, each one real number. Operands are arrays of helicity states,
 * and a state is a few consecutive slots:
 *
 *   real scalar      1     complex scalar    2   re, im
 *   real vector      4     complex vector    8   re t x y z, im t x y z
 *   Weyl spinor      4     re 0 1, im 0 1
 *   real bivector    6     complex bivector  12  re tx ty tz yz zx xy, im likewise
 *
 * This header includes nothing, so that it can be part of a GPU kernel's source. */
#ifndef FPE_ME_PLAN_OPERATIONS_H
#define FPE_ME_PLAN_OPERATIONS_H

/* Products. For each state i of `a` and j of `b`:
 *
 *   out[tables[a_table + i] + tables[b_table + j]]  =  or  +=  f(coefficient * a[i], b[j])
 *
 * No two pairs of one operation write the same slot. TRIPLE also reads the momenta at `c` and `d`.
 * X(KERNEL, function in vertices.h, slots of a, of b, of out, flops) */
#define PRODUCT_KERNELS(X)                                                                         \
  X(ADD, add, 4, 4, 4, 4)                                                                          \
  X(SCALE_SCALAR, scale_scalar, 1, 1, 1, 2)                                                        \
  X(SCALE_TWO, scale_two, 1, 2, 2, 4)                                                              \
  X(SCALE_FOUR, scale_four, 1, 4, 4, 8)                                                            \
  X(COMPLEX_SCALE_SCALAR, complex_scale_scalar, 2, 2, 2, 8)                                        \
  X(COMPLEX_SCALE_SPINOR, complex_scale_spinor, 2, 4, 4, 16)                                       \
  X(COMPLEX_SCALE_VECTOR, complex_scale_vector, 2, 8, 8, 32)                                       \
  X(DOT, dot, 4, 4, 1, 8)                                                                          \
  X(MIXED_DOT, mixed_dot, 8, 4, 2, 16)                                                             \
  X(COMPLEX_DOT, complex_dot, 8, 8, 2, 32)                                                         \
  X(BRACKET, bracket, 4, 4, 2, 16)                                                                 \
  X(SLASH_LEFT, slash_left, 4, 4, 4, 24)                                                           \
  X(SLASH_RIGHT, slash_right, 4, 4, 4, 24)                                                         \
  X(COMPLEX_SLASH_LEFT, complex_slash_left, 8, 4, 4, 32)                                           \
  X(COMPLEX_SLASH_RIGHT, complex_slash_right, 8, 4, 4, 32)                                         \
  X(CURRENT, current, 4, 4, 8, 40)                                                                 \
  X(TRIPLE, triple, 4, 4, 4, 40)                                                                   \
  X(WEDGE, wedge, 4, 4, 6, 24)                                                                     \
  X(DUAL, dual, 6, 4, 4, 24)

/* Sums over the `a_count` states of `a` and `b`, which go in step:
 *
 *   out  =  or  +=  coefficient * sum of f(a[i], b[i]) */
#define SUM_KERNELS(X)                                                                             \
  X(NORM, norm, 1, 0, 1, 2)                                                                        \
  X(COMPLEX_NORM, complex_norm, 2, 0, 1, 4)                                                        \
  X(OVERLAP, overlap, 2, 2, 1, 4)                                                                  \
  X(OVERLAP_SIZE, overlap_size, 2, 2, 1, 5)                                                        \
  X(ROW_NORM, row_norm, 8, 0, 1, 16)                                                               \
  X(DENSITY_REAL, density_real, 4, 0, 10, 20)                                                      \
  X(DENSITY_IMAGINARY, density_imaginary, 8, 0, 6, 24)                                             \
  X(DENSITY_SPINOR, density_spinor, 4, 0, 4, 16)                                                   \
  X(DENSITY_CROSS, density_cross, 4, 4, 8, 32)                                                     \
  X(SLASHED_LEFT, slashed_left, 10, 4, 4, 48)                                                      \
  X(SLASHED_RIGHT, slashed_right, 10, 4, 4, 48)                                                    \
  X(TWISTED_LEFT, twisted_left, 6, 4, 4, 28)                                                       \
  X(TWISTED_RIGHT, twisted_right, 6, 4, 4, 28)                                                     \
  X(SLASHED_CROSS, slashed_cross, 10, 8, 8, 88)                                                    \
  X(TRACE_REAL, trace_real, 10, 10, 1, 22)                                                         \
  X(TRACE_IMAGINARY, trace_imaginary, 6, 6, 1, 13)                                                 \
  X(TRACE_SPINOR, trace_spinor, 4, 4, 1, 10)                                                       \
  X(TRACE_CROSS, trace_cross, 8, 8, 1, 17)

/* Functions of the momentum at `a`, with `coefficient` as its sign, and with a mass and a width at
 * constants[c] and constants[c + 1]. These alone divide or take roots, and may set SLOT_TROUBLE.
 * NUMBERS reads the inputs from SLOT_UNIT on instead, and gives 0, 1, 0 and the size of g_s.
 * AXIS gives the unit vectors of time and of the flight, and sqrt(P^2) / AXIS_MASS_FACTOR.
 * X(KERNEL, function in states.h, slots of a, unused, slots of out, flops) */
#define STATE_KERNELS(X)                                                                           \
  X(SCALAR_STATE, scalar_state, 4, 0, 1, 0)                                                        \
  X(MASSLESS_SPINORS, massless_spinors, 4, 0, 8, 12)                                               \
  X(MASSIVE_SPINORS, massive_spinors, 4, 0, 16, 40)                                                \
  X(MASSLESS_POLARISATIONS, massless_polarisations, 4, 0, 8, 28)                                   \
  X(MASSIVE_POLARISATIONS, massive_polarisations, 4, 0, 12, 38)                                    \
  X(REAL_DENOMINATOR, real_denominator, 4, 0, 1, 14)                                               \
  X(COMPLEX_DENOMINATOR, complex_denominator, 4, 0, 2, 20)                                         \
  X(AXIS, axis, 4, 0, 9, 24)                                                                       \
  X(NUMBERS, numbers, 4, 0, 4, 1)

#define KERNEL_ENUMERATOR(KERNEL, ...) KERNEL_##KERNEL,

/* The last work on rows: one colour flow's complex amplitudes for all helicities, `b_count`
 * slots long, which is a multiple of ROW_GRAIN. MIX converts rows to the precision of the colour
 * sum, which SQUARE keeps and COLLECT converts back; in mixed precision a row then fills only the
 * first half of its slots. */
typedef enum kernel {
  /* clang-format off */
  PRODUCT_KERNELS(KERNEL_ENUMERATOR)
  SUM_KERNELS(KERNEL_ENUMERATOR)
  STATE_KERNELS(KERNEL_ENUMERATOR)
  /* clang-format on */

  /* For i < `b_count`: out[i] = the sum over k < `a_count` of
   * constants[d + k] * (slot tables[a_table + k] + i). */
  KERNEL_COMBINE,
  /* `a_count` slots at `out` become 0. */
  KERNEL_ZERO,
  /* Linear polarisations to helicities, in place, for `b_count` legs at once: amplitudes x and y
   * become x - i y and x + i y, but for a phase that all rows share. At each of `a_count` offsets
   * from `out` in `a_table`, it takes the amplitudes at the 2^b_count offsets in `b_table`. */
  KERNEL_ROTATE,
  /* The Walsh-Hadamard transform of the `a_count` rows in `a_table`, into those in `b_table`, which
   * follows it. */
  KERNEL_MIX,
  /* For each column x of the `a_count` rows that start at `a`, `c` slots apart: out = or += the
   * squared length of U x. U is upper triangular, at constants[d], two rows at a time: for each
   * even i and each j >= i, U[i][j] and U[i + 1][j] (0 past the last row). */
  KERNEL_SQUARE,
  /* For i < `a_count`: out[tables[a_table + i]] = constants[d + i] * (a[2 i] + a[2 i + 1]). */
  KERNEL_COLLECT
} kernel;

#define KERNEL_IS_SLASH(k) ((k) >= KERNEL_SLASH_LEFT && (k) <= KERNEL_COMPLEX_SLASH_RIGHT)

enum { ROW_GRAIN = 8, MAX_MIXED_ROWS = 16, MAX_ROTATED_LEGS = 4, AXIS_MASS_FACTOR = 32 };

typedef struct operation {
  unsigned char kernel;
  unsigned char accumulate;
  unsigned char a_step, b_step; /* slots from one state to the next */
  unsigned a_count, b_count;
  unsigned out, a, b, c;
  union {
    unsigned d;
    unsigned followers; /* on the CPU: see backends/cpu/followers.h */
  };
  unsigned a_table, b_table;
  double coefficient;
} operation;

/* What a back end puts in the workspace before the first operation. Each event is divided by its
 * own scale, the least power of two that is above all its components and not below the plan's
 * mass unit. Masses and widths in the plan are multiples of that unit. */
enum {
  SLOT_TROUBLE,       /* 0; becomes 1 if the event needs more range or precision */
  SLOT_UNIT,          /* mass unit / scale */
  SLOT_INVERSE_UNIT2, /* 1 / max(SLOT_UNIT, 1 / guard.slack)^2 */
  SLOT_GS2,           /* g_s^2 */
  SLOT_MOMENTA        /* four for each leg, scaled, and negated if it is outgoing */
};

/* The conditions under which no operation of a plan can overflow at one precision. An event that
 * breaks one runs on harmless values and is marked as trouble. */
typedef struct guard {
  double slack;      /* denominators are at least 1 / slack^2 */
  double wave_scale; /* a power of two that multiplies each external state but a scalar's */
  double max_scale;  /* in GeV; 0 if the precision cannot run the plan at all */
  double max_gs;
  double value_factor; /* |M|^2 is this * g_s^(2 qcd) * scale^(8 - 2 legs) * the helicity sum */
} guard;

#endif
