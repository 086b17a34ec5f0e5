#include "matrix_elements/tests/support.h"

#include <fenv.h>

#include "matrix_elements/hosts/agreement.h"

void assert_succeeds(fpe_me_code code, const fpe_me_error *error) {
  if (code)
    fail_msg("%s", error->message);
}

fpe_me_model *model_with(const oracle_parameters *parameters) {
  fpe_me_model *model;
  fpe_me_error error;
  assert_succeeds(fpe_me_model_create(&model, &error), &error);
  if (!parameters)
    return model;
  const struct {
    const char *block;
    const double *values;
    int indices[6];
  } blocks[] = {
      {"sminputs", (const double[]){0, parameters->inverse_alpha, parameters->fermi}, {1, 2}},
      {"mass", parameters->mass, {5, 6, 15, 23, 25}},
      {"decay", parameters->width, {6, 23, 24, 25}},
      {"yukawa", parameters->yukawa, {5, 6, 15}}};
  for (size_t i = 0; i < COUNT(blocks); i++)
    for (const int *index = blocks[i].indices; *index; index++)
      assert_succeeds(
          fpe_me_model_set(model, blocks[i].block, *index, blocks[i].values[*index], &error),
          &error);
  for (const int *index = blocks[COUNT(blocks) - 1].indices; *index; index++)
    if (parameters->yukawa[*index] == 0) /* The evaluator has no such diagrams. */
      assert_succeeds(fpe_me_model_restrict(model, "yukawa", *index, &error), &error);
  fpe_me_model_set_t_channel_widths(model, parameters->t_channel_widths);
  for (int beam = 1; beam <= 2; beam++)
    assert_succeeds(
        fpe_me_model_set_polarisation(model, beam, parameters->polarisation[beam - 1], &error),
        &error);
  return model;
}

fpe_me_process *plan(const char *text, fpe_me_options options,
                     const oracle_parameters *parameters) {
  fpe_me_model *model = model_with(parameters);
  fpe_me_process *process;
  fpe_me_error error;
  if (fpe_me_process_create(model, text, &options, &process, &error))
    fail_msg("%s: %s", text, error.message);
  fpe_me_model_destroy(model);
  return process;
}

void evaluate(const fpe_me_process *process, fpe_me_batch batch) {
  const int exceptions = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  fpe_me_error error;
  feclearexcept(exceptions);
  feenableexcept(exceptions);
  fpe_me_code code = fpe_me_process_evaluate(process, &batch, &error);
  fedisableexcept(exceptions);
  assert_succeeds(code, &error);
  assert_int_equal(fetestexcept(exceptions), 0);
}

double evaluate_one(const fpe_me_process *process, const double *momenta) {
  double value;
  evaluate(process, (fpe_me_batch){.count = 1, .momenta = momenta, .values = &value});
  return value;
}

void assert_close(const char *what, double got, double expected, double tolerance) {
  if (!fpe_isfinite(got) || !fpe_isfinite(expected) ||
      relative_difference(got, expected) > tolerance)
    fail_msg("%s: %.17g, not %.17g", what, got, expected);
}
