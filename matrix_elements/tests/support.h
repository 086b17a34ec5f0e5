/* What the engine's unit tests share. */
#ifndef FPE_ME_TESTS_SUPPORT_H
#define FPE_ME_TESTS_SUPPORT_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "fpe/robust.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/tests/oracle/oracle.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define FOR_EACH_ISA(isa)                                                                          \
  for (fpe_me_isa isa = FPE_ME_ISA_SCALAR; (isa) <= FPE_ME_ISA_NEON; (isa)++)                      \
    if (fpe_me_isa_available(isa))

/* A model with these parameters. */
fpe_me_model *model_with(const oracle_parameters *parameters);

/* These fail the test instead of returning an error. `parameters` may be NULL. */
fpe_me_process *plan(const char *text, fpe_me_options options, const oracle_parameters *parameters);
void assert_succeeds(fpe_me_code code, const fpe_me_error *error);

/* Evaluates with the three traps on, and fails the test if an exception's flag is raised anyway. */
void evaluate(const fpe_me_process *process, fpe_me_batch batch);
double evaluate_one(const fpe_me_process *process, const double *momenta);

void assert_close(const char *what, double got, double expected, double tolerance);

#endif
