/* The model's part of the C interface. */
#include "matrix_elements/model/model.h"

#include "matrix_elements/base/error.h"

#include <fpe/robust.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int model_find_pdg(const fpe_me_model *model, int pdg) {
  for (int i = 0; i < model->particle_count; i++)
    if (model->particles[i].name && model->particles[i].pdg == pdg)
      return i;
  return -1;
}

int model_find_name(const fpe_me_model *model, const char *name) {
  for (int i = 0; i < model->particle_count; i++)
    if (model->particles[i].name && strcasecmp(model->particles[i].name, name) == 0)
      return i;
  return -1;
}

static int find_parameter(const fpe_me_model *model, const char *block, int index) {
  for (int i = 0; i < model->parameter_count; i++)
    if (model->parameters[i].index == index && strcmp(model->parameters[i].block, block) == 0)
      return i;
  return -1;
}

fpe_me_code fpe_me_model_create(fpe_me_model **model, fpe_me_error *error) {
  if (!model)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "there is nowhere to put the model");
  *model = calloc(1, sizeof **model);
  if (!*model)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  standard_model_start(*model);
  return standard_model_derive(*model, error);
}

void fpe_me_model_destroy(fpe_me_model *model) {
  free(model);
}

static fpe_me_code parameter_set(fpe_me_model *model, const char *block, int index, double value,
                                 bool restricts, fpe_me_error *error) {
  if (!model || !block)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model or the block is NULL");
  int found = find_parameter(model, block, index);
  if (found < 0)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s %d is not a free parameter", block, index);
  if (!fpe_isfinite(value))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s %d is not a finite number", block, index);
  FPE_BARRIER(value);

  fpe_me_model changed = *model;
  parameter *target = &changed.parameters[found];
  double size = target->sign == ANY_SIGN ? fabs(value) : value;
  if ((size < target->least || size > target->most) && !(target->sign != POSITIVE && value == 0))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s %d is %g, and must be %sfrom %g to %g%s",
                       block, index, value, target->sign != POSITIVE ? "0 or " : "", target->least,
                       target->most, target->sign == ANY_SIGN ? " in size" : "");
  target->value = value;
  changed.is_restricted[found] = restricts;
  fpe_me_code code = standard_model_derive(&changed, error);
  if (code == FPE_ME_OK)
    *model = changed;
  return code;
}

fpe_me_code fpe_me_model_set(fpe_me_model *model, const char *block, int index, double value,
                             fpe_me_error *error) {
  return parameter_set(model, block, index, value, false, error);
}

fpe_me_code fpe_me_model_restrict(fpe_me_model *model, const char *block, int index,
                                  fpe_me_error *error) {
  return parameter_set(model, block, index, 0, true, error);
}

void fpe_me_model_set_t_channel_widths(fpe_me_model *model, bool keep) {
  if (model)
    model->has_t_channel_widths = keep;
}

fpe_me_code fpe_me_model_set_polarisation(fpe_me_model *model, int beam, double degree,
                                          fpe_me_error *error) {
  if (!model || beam < 1 || beam > 2)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model is NULL, or the beam is not 1 or 2");
  if (fpe_to_bits(fabs(degree)) > fpe_to_bits(1.0))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the polarisation of beam %d is not from -100%% to 100%%", beam);
  model->polarisation[beam - 1] = degree;
  return FPE_ME_OK;
}

fpe_me_code fpe_me_model_get(const fpe_me_model *model, const char *block, int index, double *value,
                             fpe_me_error *error) {
  if (!model || !block || !value)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model, the block or the value is NULL");
  int found = find_parameter(model, block, index);
  int owner = model_find_pdg(model, index);
  if (found >= 0)
    *value = model->parameters[found].value;
  else if (owner >= 0 && strcmp(block, "mass") == 0)
    *value = model->particles[owner].mass;
  else if (owner >= 0 && strcmp(block, "decay") == 0)
    *value = model->particles[owner].width;
  else
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the model has no %s %d", block, index);
  return FPE_ME_OK;
}

const char *fpe_me_model_particle_name(const fpe_me_model *model, int pdg) {
  int found = model ? model_find_pdg(model, pdg) : -1;
  return found < 0 ? NULL : model->particles[found].name;
}
