#include "matrix_elements/hosts/agreement.h"

#include <math.h>

#include "fpe/robust.h"

static const struct {
  double usual, limit; /* relative differences */
  double outliers;     /* the share of events that may pass the limit, or choose otherwise */
} tolerances[] = {
    [FPE_ME_DOUBLE] = {1e-12, 1e-9, 1e-4},
    [FPE_ME_MIXED] = {5e-7, 1e-4, 1e-3},
    /* cudacpp's float values for g g > t t~ g g g are typically off by 1e-4 to 2e-4. */
    [FPE_ME_FLOAT] = {4e-4, 1e-2, 1.0 / 32},
    [FPE_ME_EXTENDED] = {1e-12, 1e-9, 1e-4},
};

double relative_difference(double a, double b) {
  double larger = fmax(fabs(a), fabs(b));
  return fabs(fpe_safe_div(a, larger, 0) - fpe_safe_div(b, larger, 0));
}

void agreement_add(agreement *tally, double first, double second, bool same_choices) {
  double difference = fpe_isfinite(first) != fpe_isfinite(second);
  if (fpe_isfinite(first) && fpe_isfinite(second))
    difference = relative_difference(first, second);
  tally->events++;
  tally->lost += fpe_isfinite(first) != fpe_isfinite(second);
  tally->loose += difference > tolerances[tally->precision].usual;
  tally->wrong += difference > tolerances[tally->precision].limit;
  tally->other_choices += !same_choices;
  tally->worst = fmax(tally->worst, difference);
}

bool agreement_holds(const agreement *tally) {
  size_t outliers = (size_t)(tolerances[tally->precision].outliers * (double)tally->events);
  return !tally->lost && 2 * tally->loose <= tally->events && tally->wrong <= outliers &&
         tally->other_choices <= outliers;
}
