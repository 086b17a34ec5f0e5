/* External states and denominators: every division and root of a plan is here.
 *
 * Like vertices.h this is the only copy, for every back end. It also needs `number`, `truth`,
 * NUMBER_TINY and the real_* functions of simd.h. The components of a leg's momentum, and all
 * masses, are at most 1. Each function keeps its output within the bound that plan/range.c assumes,
 * for any such input, and returns the lanes where that took the place of the right value.
 *
 * States are those of HELAS up to a phase each. That freedom avoids 1 + cos(theta), which cancels
 * along the negative z axis. */
#ifndef FPE_ME_BACKENDS_KERNELS_STATES_H
#define FPE_ME_BACKENDS_KERNELS_STATES_H

typedef struct state_input {
  real p[4];        /* as given: an outgoing leg's energy is positive too */
  real mass, width; /* in the event's scale */
  real sign;        /* -1 for an outgoing leg */
  number wave_scale;
  number least; /* 1 / slack^2 */
} state_input;

KERNEL_INLINE truth no_trouble(void) {
  return real_less(real_of(1), real_of(0));
}

/* It has no wave_scale, so that a plan need not multiply by it. */
KERNEL_INLINE truth scalar_state(const state_input *in, real *out) {
  (void)in;
  out[0] = real_of(1);
  return no_trouble();
}

/* The spinors with spin against and along (x, y, z), with `a` = length + |z|, times `factor`. */
KERNEL_INLINE void two_spinors(real a, real x, real y, real z, real factor, real *against,
                               real *along) {
  truth down = real_less(z, real_of(0));
  along[0] = factor * real_select(down, x, a);
  along[1] = factor * real_select(down, a, x);
  along[2] = factor * real_select(down, -y, real_of(0));
  along[3] = factor * real_select(down, real_of(0), y);
  against[0] = -along[1];
  against[1] = along[0];
  against[2] = along[3];
  against[3] = -along[2];
}

/* Left, right. */
KERNEL_INLINE truth massless_spinors(const state_input *in, real *out) {
  const real *p = in->p;
  /* On shell, E + |pz| is the largest of these anyway. */
  real a = real_max(real_max(p[0] + real_abs(p[3]), real_of(NUMBER_TINY)),
                    real_max(real_abs(p[1]), real_abs(p[2])));
  two_spinors(a, p[1], p[2], p[3], real_divide(real_of(in->wave_scale), real_sqrt(a)), out,
              out + 4);
  return no_trouble();
}

/* A three-momentum that is never null: at rest, a tiny one along z. */
typedef struct direction {
  real x, y, z, length;
  real a; /* length + |z| */
  truth at_rest;
} direction;

KERNEL_INLINE direction direction_of(const real *p) {
  real length2 = p[1] * p[1] + p[2] * p[2] + p[3] * p[3];
  direction d;
  d.at_rest = real_less(length2, real_of(NUMBER_TINY));
  d.length = real_sqrt(real_select(d.at_rest, real_of(NUMBER_TINY), length2));
  d.x = real_select(d.at_rest, real_of(0), p[1]);
  d.y = real_select(d.at_rest, real_of(0), p[2]);
  d.z = real_select(d.at_rest, d.length, p[3]);
  d.a = d.length + real_abs(d.z);
  return d;
}

/* Two left states, then two right ones. With w = E + |p|, the large components go as sqrt(w) and
 * the small ones as m / sqrt(w). An outgoing leg's v spinor is the u spinor of mass -m. */
KERNEL_INLINE truth massive_spinors(const state_input *in, real *out) {
  direction d = direction_of(in->p);
  real w = real_select(d.at_rest, in->mass, in->p[0] + real_min(in->p[0], d.length));
  real least_w = real_max(in->mass * in->mass * in->least, real_of(NUMBER_TINY));
  truth trouble = real_less(w, least_w);
  w = real_select(trouble, real_of(1), w);
  real large = in->wave_scale * real_sqrt(real_divide(w, 2 * d.length * d.a));
  real ratio = real_divide(in->sign * in->mass, w);
  two_spinors(d.a, d.x, d.y, d.z, large, out, out + 12);
  UNROLLED for (int i = 0; i < 4; i++) {
    out[4 + i] = ratio * out[12 + i];
    out[8 + i] = ratio * out[i];
  }
  return trouble;
}

/* Two unit vectors that make a right-handed frame with the direction. Both, and the
 * 1 / length that it returns, are times `scale`. */
KERNEL_INLINE real transverse_frame(direction d, number scale, real *first, real *second) {
  real inverse = real_divide(real_of(scale), d.length * d.a);
  real sign = real_select(real_less(d.z, real_of(0)), real_of(-1), real_of(1));
  real x = d.x * inverse, y = d.y * inverse;
  first[0] = second[0] = real_of(0);
  first[1] = scale - x * d.x;
  first[2] = -x * d.y;
  first[3] = -sign * x * d.a;
  second[1] = sign * first[2];
  second[2] = sign * (scale - y * d.y);
  second[3] = -y * d.a;
  return inverse * d.a;
}

KERNEL_INLINE truth massless_polarisations(const state_input *in, real *out) {
  direction d = direction_of(in->p);
  transverse_frame(d, in->wave_scale, out, out + 4);
  return d.at_rest;
}

/* The longitudinal state is the middle one. The event's scale is held within slack of the mass. */
KERNEL_INLINE truth massive_polarisations(const state_input *in, real *out) {
  direction d = direction_of(in->p);
  real over_length = transverse_frame(d, in->wave_scale, out, out + 8);
  real over_mass = real_divide(real_of(1), in->mass);
  real gamma = real_select(d.at_rest, real_of(1), in->p[0] * over_mass);
  out[4] = in->wave_scale * over_mass * real_min(in->p[0], d.length);
  out[5] = gamma * (d.x * over_length);
  out[6] = gamma * (d.y * over_length);
  out[7] = gamma * (d.z * over_length);
  return no_trouble();
}

/* Below this a denominator is out of range, or is no more than the rounding of double inputs. */
KERNEL_INLINE real least_denominator(const state_input *in) {
  return in->least + (number)0x1p-50 * real_abs(in->p[0]);
}

KERNEL_INLINE truth real_denominator(const state_input *in, real *out) {
  real off_shell = minkowski(in->p, in->p) - in->mass * in->mass;
  truth trouble = real_less(real_abs(off_shell), least_denominator(in));
  out[0] = real_divide(real_of(1), real_select(trouble, real_of(1), off_shell));
  return trouble;
}

KERNEL_INLINE truth complex_denominator(const state_input *in, real *out) {
  real re = minkowski(in->p, in->p) - in->mass * in->mass, im = in->mass * in->width;
  real size2 = re * re + im * im, least = least_denominator(in);
  truth trouble = real_less(size2, least * least);
  real inverse = real_divide(real_of(1), real_select(trouble, real_of(1), size2));
  out[0] = re * inverse;
  out[1] = -im * inverse;
  return trouble;
}

/* Of a sum of momenta, whatever its sign. One that is at rest but for rounding flies along z, with
 * MadGraph's threshold. */
KERNEL_INLINE truth axis(const state_input *in, real *out) {
  const real *p = in->p;
  direction d = direction_of(p);
  real rounding = (number)1e-10 * real_abs(p[0]);
  truth at_rest = d.at_rest | real_less(d.length, rounding);
  real inverse =
      real_divide(real_select(real_less(p[0], real_of(0)), real_of(-1), real_of(1)), d.length);
  out[0] = real_of(1);
  out[1] = out[2] = out[3] = out[4] = real_of(0);
  out[5] = real_select(at_rest, real_of(0), d.x * inverse);
  out[6] = real_select(at_rest, real_of(0), d.y * inverse);
  out[7] = real_select(at_rest, real_of(1), d.z * inverse);
  out[8] = real_sqrt(real_abs(minkowski(p, p))) * ((number)1 / AXIS_MASS_FACTOR);
  return real_less(real_max(d.length, rounding), real_of(in->least));
}

KERNEL_INLINE truth numbers(const state_input *in, real *out) {
  out[0] = out[2] = real_of(0);
  out[1] = real_of(1);
  out[3] = real_sqrt(in->p[SLOT_GS2 - SLOT_UNIT]);
  return no_trouble();
}

#define STATE_CASE(KERNEL, name, ...)                                                              \
  case KERNEL_##KERNEL:                                                                            \
    return name(in, out);

KERNEL_INLINE truth state_apply(kernel which, const state_input *in, real *out) {
  switch (which) {
    STATE_KERNELS(STATE_CASE)
  default:
    return no_trouble();
  }
}

#endif
