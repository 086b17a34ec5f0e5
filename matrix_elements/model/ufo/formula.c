#include "matrix_elements/model/ufo/formula.h"

#include <fpe/robust.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_POWER = 64 };

/* ---- Series ---- */

static series trimmed(series s) {
  while (s.count && s.terms[s.count - 1] == 0)
    s.count--;
  for (; s.count && s.terms[0] == 0; s.least++)
    memmove(s.terms, s.terms + 1, (size_t)--s.count * sizeof *s.terms);
  s.least = s.count ? s.least : 0;
  return s;
}

series series_constant(double complex value) {
  return (series){.value = value, .count = value != 0, .terms = {value}};
}

static series irregular(double complex value) {
  return (series){.value = value, .is_irregular = true};
}

bool series_is_zero(const series *s) {
  return !s->is_irregular && s->count == 0;
}

static bool is_monomial(const series *s) {
  return !s->is_irregular && s->count == 1;
}

static bool is_constant(const series *s) {
  return series_is_zero(s) || (is_monomial(s) && s->least == 0);
}

bool series_is_finite(const series *s) {
  bool is_finite = fpe_isfinite(creal(s->value)) && fpe_isfinite(cimag(s->value));
  for (int k = 0; k < s->count; k++)
    is_finite &= fpe_isfinite(creal(s->terms[k])) && fpe_isfinite(cimag(s->terms[k]));
  return is_finite;
}

series series_multiply(const series *a, const series *b) {
  series product = {.value = a->value * b->value, a->least + b->least, a->count + b->count - 1};
  if (series_is_zero(a) || series_is_zero(b))
    return series_constant(product.value);
  if (a->is_irregular || b->is_irregular || product.count > SERIES_MAX_TERMS ||
      abs(product.least) > MOST_POWER)
    return irregular(product.value);
  for (int i = 0; i < a->count; i++)
    for (int j = 0; j < b->count; j++)
      product.terms[i + j] += a->terms[i] * b->terms[j];
  return trimmed(product);
}

static series sum_of(const series *a, const series *b, int sign) {
  series sum = {.value = a->value + sign * b->value, series_is_zero(a) ? b->least : a->least};
  if (!series_is_zero(b) && b->least < sum.least)
    sum.least = b->least;
  if (a->is_irregular || b->is_irregular)
    return irregular(sum.value);
  for (int side = 0; side < 2; side++) {
    const series *x = side ? b : a;
    if (x->count && x->least + x->count - sum.least > SERIES_MAX_TERMS)
      return irregular(sum.value);
    for (int k = 0; k < x->count; k++)
      sum.terms[x->least - sum.least + k] += (side ? sign : 1) * x->terms[k];
  }
  sum.count = SERIES_MAX_TERMS;
  return trimmed(sum);
}

/* ---- Operators, on consecutive operands ---- */

static series add(const series *x) {
  return sum_of(x, x + 1, 1);
}

static series subtract(const series *x) {
  return sum_of(x, x + 1, -1);
}

static series multiply(const series *x) {
  return series_multiply(x, x + 1);
}

static series divide(const series *x) {
  series quotient = x[0];
  quotient.value /= x[1].value;
  if (series_is_zero(x))
    return series_constant(quotient.value);
  if (!is_monomial(x + 1))
    return irregular(quotient.value);
  quotient.least -= x[1].least;
  for (int k = 0; k < quotient.count; k++)
    quotient.terms[k] /= x[1].terms[0];
  return abs(quotient.least) > MOST_POWER ? irregular(quotient.value) : trimmed(quotient);
}

/* A real number lies above the cuts, whatever the sign of its imaginary zero. */
static double complex above_cut(double complex z) {
  return cimag(z) == 0 ? creal(z) : z;
}

static double complex number_power(double complex base, double complex exponent) {
  if (exponent == 0.5)
    return csqrt(above_cut(base));
  bool is_real = cimag(base) == 0 && cimag(exponent) == 0 && creal(base) >= 0;
  return is_real ? pow(creal(base), creal(exponent)) : cpow(above_cut(base), exponent);
}

static series power(const series *x) {
  double exponent = creal(x[1].value), least = exponent * x->least;
  bool is_plain = is_constant(x + 1) && cimag(x[1].value) == 0 && fabs(exponent) <= MOST_POWER;
  if (is_plain && exponent == floor(exponent)) {
    series parts[2] = {series_constant(1), series_constant(1)};
    for (int k = 0; k < abs((int)exponent); k++)
      parts[exponent < 0] = series_multiply(&parts[exponent < 0], x);
    return divide(parts);
  }
  double complex value = number_power(x->value, x[1].value);
  if (is_constant(x) && is_constant(x + 1))
    return series_constant(value);
  if (!is_plain || !is_monomial(x) || least != floor(least) || fabs(least) > MOST_POWER)
    return irregular(value);
  return (series){value, (int)least, 1, false, {number_power(x->terms[0], exponent)}};
}

static series root(const series *x) {
  return power((series[]){*x, series_constant(0.5)});
}

static series unit(const series *x) {
  (void)x;
  return series_constant(I);
}

static series compared(const series *x, bool result) {
  return is_constant(x) && is_constant(x + 1) ? series_constant(result) : irregular(result);
}

static series equal(const series *x) {
  return compared(x, x[0].value == x[1].value);
}

static series less(const series *x) {
  return compared(x, creal(x[0].value) < creal(x[1].value));
}

static series greater(const series *x) {
  return compared(x, creal(x[0].value) > creal(x[1].value));
}

static series choose(const series *x) {
  series chosen = x->value != 0 ? x[1] : x[2];
  return is_constant(x) ? chosen : irregular(chosen.value);
}

static double complex real_part(double complex z) {
  return creal(z);
}

static double complex imaginary_part(double complex z) {
  return cimag(z);
}

static double complex conjugate(double complex z) {
  return conj(z);
}

static double complex size(double complex z) {
  return cabs(z);
}

static const struct formula_operator {
  const char *name;
  int operands;
  bool is_linear; /* so it applies to each term */
  series (*of_series)(const series *);
  double complex (*of_number)(double complex);
} operators[] = {
    {.name = "+", 2, .of_series = add},
    {.name = "-", 2, .of_series = subtract},
    {.name = "*", 2, .of_series = multiply},
    {.name = "/", 2, .of_series = divide},
    {.name = "^", 2, .of_series = power},
    {.name = "sqrt", 1, .of_series = root},
    {.name = "i", 0, .of_series = unit},
    {.name = "==", 2, .of_series = equal},
    {.name = "<", 2, .of_series = less},
    {.name = ">", 2, .of_series = greater},
    {.name = "if", 3, .of_series = choose},
    {.name = "re", 1, .of_number = real_part, .is_linear = true},
    {.name = "im", 1, .of_number = imaginary_part, .is_linear = true},
    {.name = "conj", 1, .of_number = conjugate, .is_linear = true},
    {.name = "abs", 1, .of_number = size},
    {.name = "exp", 1, .of_number = cexp},
    {.name = "log", 1, .of_number = clog},
    {.name = "sin", 1, .of_number = csin},
    {.name = "cos", 1, .of_number = ccos},
    {.name = "tan", 1, .of_number = ctan},
    {.name = "asin", 1, .of_number = casin},
    {.name = "acos", 1, .of_number = cacos},
    {.name = "atan", 1, .of_number = catan},
    {.name = "sinh", 1, .of_number = csinh},
    {.name = "cosh", 1, .of_number = ccosh},
    {.name = "tanh", 1, .of_number = ctanh},
    {.name = "asinh", 1, .of_number = casinh},
    {.name = "acosh", 1, .of_number = cacosh},
    {.name = "atanh", 1, .of_number = catanh},
};

bool formula_find_operator(const char *name, int *action, int *operands) {
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
    if (strcmp(operators[i].name, name) == 0) {
      *action = (int)i;
      *operands = operators[i].operands;
      return true;
    }
  return false;
}

static series map_terms(double complex (*of_number)(double complex), bool is_linear,
                        const series *x) {
  series result = *x;
  result.value = of_number(above_cut(x->value));
  if (is_constant(x))
    return series_constant(result.value);
  if (!is_linear && !(of_number == size && is_monomial(x)))
    return irregular(result.value);
  for (int k = 0; k < x->count; k++)
    result.terms[k] = of_number(x->terms[k]);
  return trimmed(result);
}

series series_real_part(const series *s) {
  return map_terms(real_part, true, s);
}

static series apply(const struct formula_operator *o, const series *x) {
  return o->of_series ? o->of_series(x) : map_terms(o->of_number, o->is_linear, x);
}

series formula_evaluate(const formula *f, const series *quantities) {
  series stack[FORMULA_MAX_DEPTH], *top = stack;
  *stack = series_constant(0);
  for (const formula_step *s = f->steps; s < f->steps + f->count; s++, top++)
    if (s->action == STEP_NUMBER) {
      *top = series_constant(s->number);
    } else if (s->action == STEP_QUANTITY) {
      *top = quantities[s->quantity];
    } else {
      top -= operators[s->action].operands;
      *top = apply(&operators[s->action], top);
    }
  return *stack;
}
