/* The arithmetic of every product and sum in plan/operations.h, on one state of each operand.
 *
 * This is the only copy: each SIMD width, each precision and the GPU compile it, after defining
 * `real`, KERNEL_INLINE and UNROLLED. Each function adds to `out`. Sums are written as chains that
 * start from `out`, so that each step contracts to one fused multiply-add.
 *
 * A vector V acts on a left-handed spinor as M = t + sigma.(x, y, z), and on a right-handed one as
 * M's adjugate. <a b> is a0 b1 - a1 b0. */
#ifndef FPE_ME_BACKENDS_KERNELS_VERTICES_H
#define FPE_ME_BACKENDS_KERNELS_VERTICES_H

/* ---- Pieces ---- */

KERNEL_INLINE real plus_dot(real sum, const real *a, const real *b) {
  return sum + a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3];
}

KERNEL_INLINE real minkowski(const real *a, const real *b) {
  return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3];
}

/* out += (re + i im) b, where the imaginary parts of `out` and `b` lie `apart` slots on. */
KERNEL_INLINE void add_complex(real *out, real re, real im, const real *b, int apart) {
  out[0] = out[0] + re * b[0] - im * b[apart];
  out[apart] = out[apart] + re * b[apart] + im * b[0];
}

/* The hermitian matrix [[upper, x - i y], [x + i y, lower]] times a spinor. */
KERNEL_INLINE void add_hermitian(real upper, real lower, real x, real y, const real *s, real *out) {
  out[0] = out[0] + upper * s[0] + x * s[1] + y * s[3];
  out[1] = out[1] + lower * s[1] + x * s[0] - y * s[2];
  out[2] = out[2] + upper * s[2] + x * s[3] - y * s[1];
  out[3] = out[3] + lower * s[3] + x * s[2] + y * s[0];
}

/* ---- Products ---- */

KERNEL_INLINE void add(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) out[i] += a[i] + b[i];
}

KERNEL_INLINE void scale_scalar(const real *a, const real *b, real *out) {
  out[0] += a[0] * b[0];
}

KERNEL_INLINE void scale_two(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 2; i++) out[i] += a[0] * b[i];
}

KERNEL_INLINE void scale_four(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) out[i] += a[0] * b[i];
}

KERNEL_INLINE void complex_scale_scalar(const real *a, const real *b, real *out) {
  add_complex(out, a[0], a[1], b, 1);
}

KERNEL_INLINE void complex_scale_spinor(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 2; i++) add_complex(out + i, a[0], a[1], b + i, 2);
}

KERNEL_INLINE void complex_scale_vector(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) add_complex(out + i, a[0], a[1], b + i, 4);
}

KERNEL_INLINE void dot(const real *a, const real *b, real *out) {
  out[0] = plus_dot(out[0], a, b);
}

KERNEL_INLINE void mixed_dot(const real *a, const real *b, real *out) {
  out[0] = plus_dot(out[0], a, b);
  out[1] = plus_dot(out[1], a + 4, b);
}

KERNEL_INLINE void complex_dot(const real *a, const real *b, real *out) {
  out[0] = plus_dot(out[0], a, b) - minkowski(a + 4, b + 4);
  out[1] = plus_dot(out[1], a + 4, b) + minkowski(a, b + 4);
}

KERNEL_INLINE void bracket(const real *a, const real *b, real *out) {
  out[0] = out[0] + a[0] * b[1] - a[2] * b[3] - a[1] * b[0] + a[3] * b[2];
  out[1] = out[1] + a[0] * b[3] + a[2] * b[1] - a[1] * b[2] - a[3] * b[0];
}

KERNEL_INLINE void slash_left(const real *v, const real *s, real *out) {
  add_hermitian(v[0] + v[3], v[0] - v[3], v[1], v[2], s, out);
}

KERNEL_INLINE void slash_right(const real *v, const real *s, real *out) {
  add_hermitian(v[0] - v[3], v[0] + v[3], -v[1], -v[2], s, out);
}

KERNEL_INLINE void complex_slash_left(const real *v, const real *s, real *out) {
  add_complex(out, v[0] + v[3], v[4] + v[7], s, 2);
  add_complex(out, v[1] + v[6], v[5] - v[2], s + 1, 2);
  add_complex(out + 1, v[1] - v[6], v[5] + v[2], s, 2);
  add_complex(out + 1, v[0] - v[3], v[4] - v[7], s + 1, 2);
}

KERNEL_INLINE void complex_slash_right(const real *v, const real *s, real *out) {
  const real reflected[8] = {v[0], -v[1], -v[2], -v[3], v[4], -v[5], -v[6], -v[7]};
  complex_slash_left(reflected, s, out);
}

/* The vector J for which V.J = <r, M(V) l>:
 * (r0 l1 - r1 l0, r1 l1 - r0 l0, -i (r0 l0 + r1 l1), r0 l1 + r1 l0). */
KERNEL_INLINE void current(const real *r, const real *l, real *out) {
  real re[2][2], im[2][2];
  UNROLLED for (int i = 0; i < 2; i++) {
    UNROLLED for (int j = 0; j < 2; j++) {
      re[i][j] = r[i] * l[j] - r[i + 2] * l[j + 2];
      im[i][j] = r[i] * l[j + 2] + r[i + 2] * l[j];
    }
  }
  out[0] += re[0][1] - re[1][0];
  out[1] += re[1][1] - re[0][0];
  out[2] += im[0][0] + im[1][1];
  out[3] += re[0][1] + re[1][0];
  out[4] += im[0][1] - im[1][0];
  out[5] += im[1][1] - im[0][0];
  out[6] -= re[0][0] + re[1][1];
  out[7] += im[0][1] + im[1][0];
}

/* The combinations of the two momenta that `triple` needs. A back end puts them after a's state. */
enum { TRIPLE_MOMENTUM_SLOTS = 12 };

KERNEL_INLINE void triple_momenta(const real *pa, const real *pb, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) {
    out[i] = pa[i] - pb[i];
    out[4 + i] = pa[i] + pb[i] + pb[i];
    out[8 + i] = pa[i] + pb[i] + pa[i];
  }
}

/* (a.b) (pa - pb) + b a.(pa + 2 pb) - a b.(2 pa + pb) */
KERNEL_INLINE void triple(const real *a, const real *b, real *out) {
  real ab = minkowski(a, b), times_b = minkowski(a, a + 8), times_a = minkowski(b, a + 12);
  UNROLLED for (int i = 0; i < 4; i++) {
    out[i] = out[i] + times_b * b[i] + ab * a[4 + i] - times_a * a[i];
  }
}

/* The bivector of two vectors. */
KERNEL_INLINE void wedge(const real *a, const real *b, real *out) {
  UNROLLED for (int i = 0; i < 3; i++) {
    const int j = 1 + (i + 1) % 3, k = 1 + (i + 2) % 3;
    out[i] = out[i] + a[0] * b[1 + i] - a[1 + i] * b[0];
    out[3 + i] = out[3 + i] + a[j] * b[k] - a[k] * b[j];
  }
}

/* For the bivector of a and b, the vector D for which D.d is the determinant of a, b, c and d. */
KERNEL_INLINE void dual(const real *w, const real *c, real *out) {
  out[0] = out[0] - w[3] * c[1] - w[4] * c[2] - w[5] * c[3];
  UNROLLED for (int i = 0; i < 3; i++) {
    const int j = (i + 1) % 3, k = (i + 2) % 3;
    out[1 + i] = out[1 + i] - w[3 + i] * c[0] - w[j] * c[1 + k] + w[k] * c[1 + j];
  }
}

/* ---- Sums over states ----
 *
 * A density matrix is the sum of a[i] conj(a[j]). A vector's is stored as its upper triangle, row
 * by row: the real part with the diagonal, and the imaginary part without. */

KERNEL_INLINE void norm(const real *a, real *out) {
  out[0] += a[0] * a[0];
}

KERNEL_INLINE void complex_norm(const real *a, real *out) {
  out[0] += a[0] * a[0] + a[1] * a[1];
}

/* The real part of a's conjugate times b. */
KERNEL_INLINE void overlap(const real *a, const real *b, real *out) {
  out[0] = out[0] + a[0] * b[0] + a[1] * b[1];
}

KERNEL_INLINE void overlap_size(const real *a, const real *b, real *out) {
  out[0] += real_abs(a[0] * b[0] + a[1] * b[1]);
}

KERNEL_INLINE void row_norm(const real *a, real *out) {
  out[0] += (a[0] * a[0] + a[1] * a[1] + a[2] * a[2] + a[3] * a[3]) +
            (a[4] * a[4] + a[5] * a[5] + a[6] * a[6] + a[7] * a[7]);
}

KERNEL_INLINE void density_real(const real *a, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) {
    UNROLLED for (int j = i; j < 4; j++) *out++ += a[i] * a[j];
  }
}

KERNEL_INLINE void density_imaginary(const real *a, real *out) {
  UNROLLED for (int i = 0; i < 4; i++) {
    UNROLLED for (int j = i + 1; j < 4; j++, out++) *out = *out + a[4 + i] * a[j] - a[i] * a[4 + j];
  }
}

/* 00, 11, re 01, im 01. */
KERNEL_INLINE void density_spinor(const real *a, real *out) {
  out[0] += a[0] * a[0] + a[2] * a[2];
  out[1] += a[1] * a[1] + a[3] * a[3];
  out[2] += a[0] * a[1] + a[2] * a[3];
  out[3] += a[2] * a[1] - a[0] * a[3];
}

/* left[i] conj(right[j]): re 00, 01, 10, 11, then im. */
KERNEL_INLINE void density_cross(const real *left, const real *right, real *out) {
  UNROLLED for (int i = 0; i < 2; i++) {
    UNROLLED for (int j = 0; j < 2; j++) {
      real *entry = &out[2 * i + j];
      entry[0] = entry[0] + left[i] * right[j] + left[i + 2] * right[j + 2];
      entry[4] = entry[4] + left[i + 2] * right[j] - left[i] * right[j + 2];
    }
  }
}

/* The density of M(v) s, from those of v and s. A spinor's density is w0 + sigma.w, and for a real
 * v that becomes 2 (v0 w0 + v.w) M(v) - v^2 (w0 - sigma.w). The real part of v's density gives
 * that, and its imaginary part a twist. A right-handed spinor sees v reflected: `sign` is then -1.
 */

KERNEL_INLINE void twice_pauli(const real *density, real *w) {
  w[0] = density[0] + density[1];
  w[1] = density[2] + density[2];
  w[2] = -(density[3] + density[3]);
  w[3] = density[0] - density[1];
}

KERNEL_INLINE void add_pauli(const real *w, real *out) {
  out[0] += w[0] + w[3];
  out[1] += w[0] - w[3];
  out[2] += w[1];
  out[3] -= w[2];
}

KERNEL_INLINE void slashed(const real *s, const real *density, float sign, real *out) {
  real w[4];
  twice_pauli(density, w);
  const real half_square = 0.5F * (s[0] - s[4] - s[7] - s[9]), time = sign * w[0];
  const real made[4] = {(s[0] - half_square) * w[0] +
                            sign * (s[1] * w[1] + s[2] * w[2] + s[3] * w[3]),
                        s[1] * time + (s[4] + half_square) * w[1] + s[5] * w[2] + s[6] * w[3],
                        s[2] * time + s[5] * w[1] + (s[7] + half_square) * w[2] + s[8] * w[3],
                        s[3] * time + s[6] * w[1] + s[8] * w[2] + (s[9] + half_square) * w[3]};
  add_pauli(made, out);
}

KERNEL_INLINE void twisted(const real *a, const real *density, float sign, real *out) {
  real w[4];
  twice_pauli(density, w);
  const real x = sign * a[0], y = sign * a[1], z = sign * a[2];
  const real made[4] = {w[1] * a[5] - w[2] * a[4] + w[3] * a[3], w[3] * y - w[2] * z - w[0] * a[5],
                        w[1] * z - w[3] * x + w[0] * a[4], w[2] * x - w[1] * y - w[0] * a[3]};
  add_pauli(made, out);
}

KERNEL_INLINE void slashed_left(const real *a, const real *b, real *out) {
  slashed(a, b, 1, out);
}

KERNEL_INLINE void slashed_right(const real *a, const real *b, real *out) {
  slashed(a, b, -1, out);
}

KERNEL_INLINE void twisted_left(const real *a, const real *b, real *out) {
  twisted(a, b, 1, out);
}

KERNEL_INLINE void twisted_right(const real *a, const real *b, real *out) {
  twisted(a, b, -1, out);
}

/* The same for both chiralities and a real v. The conjugate of the cross density is y0 + sigma.y,
 * and becomes v^2 y0 + sigma.((v0^2 + |v|^2) y - 2 (v.y) v + 2 i v0 y x v). */
KERNEL_INLINE void slashed_cross(const real *s, const real *x, real *out) {
  const real y[2][4] = {{x[0] + x[3], x[1] + x[2], x[6] - x[5], x[0] - x[3]},
                        {-(x[4] + x[7]), -(x[5] + x[6]), x[2] - x[1], x[7] - x[4]}}; /* twice */
  const real space = s[4] + s[7] + s[9], half_sum = 0.5F * (s[0] + space);
  real made[2][4];
  UNROLLED for (int part = 0; part < 2; part++) {
    const real *own = y[part], *other = y[1 - part];
    const float sign = part ? 1 : -1;
    made[part][0] = (half_sum - space) * own[0];
    made[part][1] = (half_sum - s[4]) * own[1] - s[5] * own[2] - s[6] * own[3] +
                    sign * other[2] * s[3] - sign * other[3] * s[2];
    made[part][2] = (half_sum - s[7]) * own[2] - s[5] * own[1] - s[8] * own[3] +
                    sign * other[3] * s[1] - sign * other[1] * s[3];
    made[part][3] = (half_sum - s[9]) * own[3] - s[6] * own[1] - s[8] * own[2] +
                    sign * other[1] * s[2] - sign * other[2] * s[1];
  }
  UNROLLED for (int part = 0; part < 2; part++) {
    real *entries = part ? out + 4 : out;
    const real turned = part ? -made[0][2] : made[1][2];
    entries[0] += made[part][0] + made[part][3];
    entries[1] += made[part][1] + turned;
    entries[2] += made[part][1] - turned;
    entries[3] += made[part][0] - made[part][3];
  }
}

/* The traces add up to the sum of |a.b|^2, or of |<left left> - <right right>|^2, over states. */

KERNEL_INLINE void trace_real(const real *a, const real *b, real *out) {
  real diagonal = a[0] * b[0] + a[4] * b[4] + a[7] * b[7] + a[9] * b[9];
  real upper =
      (a[5] * b[5] + a[6] * b[6] + a[8] * b[8]) - (a[1] * b[1] + a[2] * b[2] + a[3] * b[3]);
  out[0] += diagonal + (upper + upper);
}

KERNEL_INLINE void trace_imaginary(const real *a, const real *b, real *out) {
  real upper =
      (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) - (a[3] * b[3] + a[4] * b[4] + a[5] * b[5]);
  out[0] += upper + upper;
}

KERNEL_INLINE void trace_spinor(const real *a, const real *b, real *out) {
  real upper = a[2] * b[2] + a[3] * b[3];
  out[0] += (a[0] * b[1] + a[1] * b[0]) - (upper + upper);
}

KERNEL_INLINE void trace_cross(const real *a, const real *b, real *out) {
  real half = (a[1] * b[2] + a[2] * b[1] - a[0] * b[3] - a[3] * b[0]) -
              (a[5] * b[6] + a[6] * b[5] - a[4] * b[7] - a[7] * b[4]);
  out[0] += half + half;
}

/* ---- By kernel. With `which` a constant, only its own arithmetic is left. ---- */

enum { MAX_STATE_SLOTS = 16 };

#define VERTEX_OPERANDS_0(a, b) a
#define VERTEX_OPERANDS_1(a, b) a, b
#define VERTEX_OPERANDS_2(a, b) a, b
#define VERTEX_OPERANDS_4(a, b) a, b
#define VERTEX_OPERANDS_6(a, b) a, b
#define VERTEX_OPERANDS_8(a, b) a, b
#define VERTEX_OPERANDS_10(a, b) a, b
#define VERTEX_CASE(KERNEL, name, a_slots, b_slots, ...)                                           \
  case KERNEL_##KERNEL:                                                                            \
    name(VERTEX_OPERANDS_##b_slots(a, b), out);                                                    \
    break;

KERNEL_INLINE void vertex_apply(kernel which, const real *a, const real *b, real *out) {
  switch (which) {
    PRODUCT_KERNELS(VERTEX_CASE)
    SUM_KERNELS(VERTEX_CASE)
  default:
    break;
  }
}

/* The same, times a coefficient, which goes where there are fewer slots. It may change `a`. */
KERNEL_INLINE void vertex_apply_scaled(kernel which, int a_slots, int out_slots, real coefficient,
                                       real *a, const real *b, real *out) {
  if (which == KERNEL_COMBINE) {
    UNROLLED for (int i = 0; i < out_slots; i++) out[i] += coefficient * a[i];
  } else if (out_slots < a_slots) {
    real part[MAX_STATE_SLOTS];
    UNROLLED for (int i = 0; i < out_slots; i++) part[i] = real_of(-0.0F); /* which adds nothing */
    vertex_apply(which, a, b, part);
    UNROLLED for (int i = 0; i < out_slots; i++) out[i] += coefficient * part[i];
  } else {
    UNROLLED for (int i = 0; i < a_slots; i++) a[i] *= coefficient;
    vertex_apply(which, a, b, out);
  }
}

#endif
