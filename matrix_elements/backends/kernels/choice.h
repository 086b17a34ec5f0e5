/* Choosing a helicity and a colour flow by their weights, for every back end.
 *
 * Besides what vertices.h needs, this needs SLOT_READ and truth_any; `flow_row`, the flows that
 * each event's channel allows; and flow_is_allowed. Indices are reals, like everything else in a
 * lane. No weight is addressed by one, so a GPU can keep them all in registers. */
#ifndef FPE_ME_BACKENDS_KERNELS_CHOICE_H
#define FPE_ME_BACKENDS_KERNELS_CHOICE_H

/* With their signs: an interference's may be negative. */
KERNEL_INLINE real weights_sum(const real *weights, int count) {
  real sum = real_of(0);
  UNROLLED for (int i = 0; i < count; i++) sum += SLOT_READ(weights[i]);
  return sum;
}

/* Every weight counts, by its size, where there is no row or where `takes_all`. */
KERNEL_INLINE real weight_of(const real *weights, const flow_row *row, truth takes_all, int i) {
  const real weight = real_abs(SLOT_READ(weights[i]));
  return row ? real_select(takes_all | flow_is_allowed(row, i), weight, real_of(0)) : weight;
}

KERNEL_INLINE real weights_total(const real *weights, const flow_row *row, truth takes_all,
                                 int count) {
  real total = real_of(0);
  UNROLLED for (int i = 0; i < count; i++) total += weight_of(weights, row, takes_all, i);
  return total;
}

/* The first index whose cumulative share exceeds the random number, or failing that the last that
 * has any share. It is 0 if there is no weight at all. */
KERNEL_INLINE real weights_choose(const real *weights, const flow_row *row, truth takes_all,
                                  int count, real total, real random) {
  const real threshold = real_min(random * total, total * NUMBER_BELOW_ONE);
  real sum = real_of(0), chosen = real_of(0);
  UNROLLED for (int i = 0; i < count; i++) {
    sum += weight_of(weights, row, takes_all, i);
    chosen += real_select(real_less(threshold, sum), real_of(0), real_of(1));
  }
  return real_select(real_less(threshold, sum), chosen, real_of(0));
}

/* Among the allowed flows, or among all if those have no weight. */
KERNEL_INLINE real flow_choose(const real *weights, const flow_row *row, int count, real random) {
  real total = weights_total(weights, row, no_trouble(), count);
  const truth is_empty = (truth)(total == 0);
  if (truth_any(is_empty))
    total = weights_total(weights, row, is_empty, count);
  return weights_choose(weights, row, is_empty, count, total, random);
}

#endif
