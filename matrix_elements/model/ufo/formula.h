/* The formulas of parameters and couplings, evaluated as series in g_s.
 *
 * The arithmetic may raise floating-point exceptions, so the caller holds them. */
#ifndef FPE_ME_MODEL_UFO_FORMULA_H
#define FPE_ME_MODEL_UFO_FORMULA_H

#include "matrix_elements/model/structure.h"

#include <stddef.h>

enum { FORMULA_MAX_DEPTH = 64, STEP_NUMBER = -1, STEP_QUANTITY = -2 };

/* Pushes a number or a quantity, or applies an operator to the top of the stack. */
typedef struct formula_step {
  int action;
  int quantity;
  double number;
} formula_step;

typedef struct formula {
  const formula_step *steps;
  size_t count;
} formula;

/* The action of an operator, and how many operands it takes. False if there is no such operator. */
bool formula_find_operator(const char *name, int *action, int *operands);

/* The formula must leave one result, and stay within FORMULA_MAX_DEPTH. */
series formula_evaluate(const formula *f, const series *quantities);

series series_constant(double complex value);
series series_multiply(const series *a, const series *b);
series series_real_part(const series *s);
bool series_is_zero(const series *s);
bool series_is_finite(const series *s);

#endif
