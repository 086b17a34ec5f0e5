/* Checking an event and scaling it as plan/operations.h says, and scaling its value back.
 *
 * Like vertices.h this is the only copy, for every back end. Input is double at any precision, and
 * is checked on its bits, since comparing a NaN would trap. So it also needs `wide`, some doubles;
 * `wide_bits`, as many signed integers; wide_to_bits, wide_from_bits and bits_of, which convert a
 * wide and a double; and bits_greater, which gives all ones for true. */
#ifndef FPE_ME_BACKENDS_KERNELS_SCALING_H
#define FPE_ME_BACKENDS_KERNELS_SCALING_H

#define MAGNITUDE_BITS 0x7fffffffffffffffLL
#define EXPONENT_BITS 0x7ff0000000000000LL
#define EXPONENT_ONE 0x0010000000000000LL

KERNEL_INLINE wide_bits bits_select(wide_bits condition, wide_bits yes, wide_bits no) {
  return (condition & yes) | (~condition & no);
}

/* Of two numbers that are not negative, whose bits then have their order. It may take the
 * larger of each half: that is exact for powers of two, and gives any other its exponent. */
KERNEL_INLINE wide_bits bits_max(wide_bits a, wide_bits b) {
#if defined(halves_max)
  return halves_max(a, b);
#else
  return bits_select(bits_greater(a, b), a, b);
#endif
}

KERNEL_INLINE wide_bits bits_are_negative(wide_bits x) {
  return bits_greater(x ^ ~MAGNITUDE_BITS, bits_of(0));
}

typedef struct event_scale {
  wide_bits largest; /* component */
  wide_bits bad;     /* the event breaks the guard: it is trouble, and all its inputs become zero */
  wide inverse, unit, inverse_unit2, gs2;
  wide factor; /* from the sum of its weights to its |M|^2, but for g_s and the guard's factor */
} event_scale;

/* Start, add each leg's momentum, and finish. */
KERNEL_INLINE void scale_start(event_scale *s, double mass_unit) {
  s->largest = bits_of(mass_unit / 2);
  s->bad = bits_of(0);
}

KERNEL_INLINE void scale_add(event_scale *s, const wide_bits *p) {
  const wide_bits one_half = bits_max(p[0] & MAGNITUDE_BITS, p[1] & MAGNITUDE_BITS);
  const wide_bits other_half = bits_max(p[2] & MAGNITUDE_BITS, p[3] & MAGNITUDE_BITS);
  s->largest = bits_max(s->largest, bits_max(one_half, other_half));
  s->bad |= bits_are_negative(p[0]);
}

KERNEL_INLINE wide harmless(const event_scale *s, wide_bits x) {
  wide chosen = wide_from_bits(x & ~s->bad);
  FPE_BARRIER(chosen);
  return chosen;
}

KERNEL_INLINE void scale_finish(event_scale *s, wide_bits gs, int is_alpha_s, double mass_unit,
                                const guard *g, int legs) {
  const double four_pi = 12.566370614359172;
  if (is_alpha_s)
    s->bad |= bits_are_negative(gs) | bits_greater(gs, bits_of(g->max_gs * (g->max_gs / 16)));
  else
    s->bad |= bits_greater(gs & MAGNITUDE_BITS, bits_of(g->max_gs));
  s->bad |= ~bits_greater(bits_of(g->max_scale), s->largest);
  const wide_bits largest = bits_select(s->bad, bits_of(mass_unit / 2), s->largest);
  const wide_bits one = bits_of(1), exponent = (largest & EXPONENT_BITS) + EXPONENT_ONE - one;
  s->inverse = wide_from_bits(one - exponent);
  s->unit = mass_unit * s->inverse;
  const wide_bits clamped_unit = bits_max(wide_to_bits(s->unit), one + one - bits_of(g->slack));
  const wide inverse_unit = wide_from_bits(one + one - clamped_unit), coupling = harmless(s, gs);
  s->inverse_unit2 = inverse_unit * inverse_unit;
  s->gs2 = coupling * (is_alpha_s ? wide_from_bits(bits_of(four_pi)) : coupling);
  s->factor = wide_from_bits(one + exponent * (8 - 2 * legs));
}

KERNEL_INLINE wide scale_component(const event_scale *s, wide_bits x, int is_incoming) {
  return harmless(s, x) * (is_incoming ? s->inverse : -s->inverse);
}

KERNEL_INLINE truth is_out_of_range(real sum) {
  return real_less(sum, real_of(LEAST_SUM)) | real_less(real_of(MOST_SUM), sum);
}

/* `weight` is the helicities' sum, which must be in range, times the channel's share. */
KERNEL_INLINE wide scale_back(wide weight, wide factor, wide gs2, const guard *g, int qcd) {
  wide value = weight * g->value_factor * factor;
  for (int power = 0; power < qcd; power++)
    value *= gs2;
  return value;
}

#endif
