/* UMAMI's functions. They check what the host gives, and say on standard error why they fail. */
#include "matrix_elements/base/lines.h"
#include "matrix_elements/hosts/umami/plans.h"
#include "matrix_elements/hosts/umami/request.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct instance {
  fpe_me_model *model;
  const family *plans;
} instance;

static const bool takes_input[INPUT_COUNT] = {
    [IN_MOMENTA] = true,     [IN_ALPHA_S] = true,         [IN_FLAVOUR] = true,
    [IN_FLOW_RANDOM] = true, [IN_HELICITY_RANDOM] = true, [IN_DIAGRAM_RANDOM] = true,
    [IN_DIAGRAM] = true};
static const bool needs_input[INPUT_COUNT] = {[IN_MOMENTA] = true};
static const bool gives_output[OUTPUT_COUNT] = {true, true, true, true, true, true};

__attribute__((format(printf, 2, 3))) static umami_status refuse(umami_status status,
                                                                 const char *format, ...) {
  char cause[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  fprintf(stderr, "libfpeme_umami: %s\n", cause);
  return status;
}

static umami_status refuse_without_setup(void) {
  return refuse(UMAMI_FAILED, "this is the installed library, which has no process: load a copy "
                              "that `fpe-me umami DIR PROCESS` writes");
}

umami_status umami_get_meta(int fact, void *result) {
  const int counts[] = {[FACT_DEVICE] = setup.device == FPE_ME_CUDA ? UMAMI_ON_CUDA : UMAMI_ON_CPU,
                        [FACT_LEGS] = setup.legs,
                        [FACT_DIAGRAMS] = setup.diagram_count,
                        [FACT_HELICITIES] = setup.helicity_count,
                        [FACT_FLOWS] = setup.flow_count};
  if (!setup.flavour_count)
    return refuse_without_setup();
  if (fact < 0 || fact > FACT_MASSES)
    return UMAMI_NO_SUCH_FACT; /* without a word, since that is how a host finds out */
  if (!result)
    return refuse(UMAMI_FAILED, "umami_get_meta has nowhere to put its result");
  if (fact == FACT_MASSES)
    plans_copy_masses(result);
  else
    *(int *)result = counts[fact];
  return UMAMI_DONE;
}

static umami_status table_give(const bool *table, int length, const bool **flags, int *count) {
  if (!flags || !count)
    return refuse(UMAMI_FAILED, "there is nowhere to put the table of keys");
  *flags = table;
  *count = length;
  return UMAMI_DONE;
}

umami_status umami_supported_inputs(const bool **flags, int *count) {
  return table_give(takes_input, INPUT_COUNT, flags, count);
}

umami_status umami_required_inputs(const bool **flags, int *count) {
  return table_give(needs_input, INPUT_COUNT, flags, count);
}

umami_status umami_supported_outputs(const bool **flags, int *count) {
  return table_give(gives_output, OUTPUT_COUNT, flags, count);
}

/* ---- Instances ---- */

static void instance_destroy(instance *self) {
  plans_release(self->plans);
  fpe_me_model_destroy(self->model);
  free(self);
}

umami_status umami_initialize(void **handle, const char *card) {
  if (!setup.flavour_count)
    return refuse_without_setup();
  if (!handle || !card || !*card)
    return refuse(UMAMI_FAILED, "umami_initialize needs room for a handle, and a parameter card "
                                "such as the param_card.dat that fpe-me umami wrote");
  instance *self = *handle = calloc(1, sizeof *self);
  if (!self)
    return refuse(UMAMI_FAILED, "out of memory");
  fpe_me_error error;
  if (!setup_open_model(card, &self->model, &error) &&
      !plans_acquire(self->model, &self->plans, &error))
    return UMAMI_DONE;
  instance_destroy(self);
  *handle = NULL;
  return refuse(UMAMI_FAILED, "%s", error.message);
}

umami_status umami_free(void *handle) {
  if (handle)
    instance_destroy(handle);
  return UMAMI_DONE;
}

/* By the UFO's name, with or without MadGraph's prefix. An exact one comes first. */
static umami_status parameter_find(const instance *self, const char *name, fpe_me_parameter *out) {
  if (!self || !name)
    return refuse(UMAMI_FAILED, "the handle or the parameter's name is null");
  const char *bare = text_after(name, "mdl_");
  for (int pass = 0; pass < 2; pass++)
    for (size_t i = 0; fpe_me_model_parameter(self->model, i, out); i++)
      if ((pass ? strcasecmp : strcmp)(out->name, bare ? bare : name) == 0)
        return UMAMI_DONE;
  return refuse(UMAMI_NO_SUCH_PARAMETER, "'%s' is not a free parameter of the model", name);
}

umami_status umami_get_parameter(void *handle, const char *name, double *real, double *imaginary) {
  fpe_me_parameter found = {0};
  const umami_status status = parameter_find(handle, name, &found);
  if (!status && real)
    *real = found.value;
  if (!status && imaginary)
    *imaginary = 0;
  return status;
}

/* Free parameters are real, and UMAMI then ignores the imaginary part. */
umami_status umami_set_parameter(void *handle, const char *name, double real, double imaginary) {
  (void)imaginary;
  instance *self = handle;
  fpe_me_parameter found = {0};
  const umami_status status = parameter_find(self, name, &found);
  if (status)
    return status;
  if (found.index_count != 1)
    return refuse(UMAMI_FAILED, "%s is an entry of a matrix, which only a card can set", name);
  const family *before = self->plans;
  fpe_me_error error;
  if (fpe_me_model_set(self->model, found.block, *found.indices, real, &error))
    return refuse(UMAMI_FAILED, "%s", error.message);
  if (plans_acquire(self->model, &self->plans, &error)) {
    fpe_me_model_set(self->model, found.block, *found.indices, found.value, NULL);
    return refuse(UMAMI_FAILED, "%s", error.message);
  }
  plans_release(before);
  return UMAMI_DONE;
}

/* ---- Events ---- */

static const char *missing_input(const request *r) {
  if (!r->in[IN_MOMENTA])
    return "momenta";
  if (r->out[OUT_HELICITY] && !r->in[IN_HELICITY_RANDOM])
    return "random numbers for its choice of helicities";
  if (r->out[OUT_FLOW] && !r->in[IN_FLOW_RANDOM])
    return "random numbers for its choice of colour flows";
  if (r->out[OUT_DIAGRAM] && !r->in[IN_DIAGRAM_RANDOM] && !r->in[IN_DIAGRAM])
    return "random numbers for its choice of diagrams";
  return NULL;
}

umami_status umami_matrix_element(void *handle, size_t count, size_t stride, size_t offset,
                                  size_t input_count, const int *input_keys,
                                  const void *const *inputs, size_t output_count,
                                  const int *output_keys, void *const *outputs) {
  const instance *self = handle;
  if (!self || (input_count && (!input_keys || !inputs)) ||
      (output_count && (!output_keys || !outputs)))
    return refuse(UMAMI_FAILED, "the handle, or a list of keys or arrays, is null");
  if (offset > stride || count > stride - offset)
    return refuse(UMAMI_FAILED, "%zu events from %zu on do not fit in the stride %zu", count,
                  offset, stride);
  request r = {.count = count, .stride = stride};
  for (size_t i = 0; i < input_count; i++) {
    const int key = input_keys[i];
    if (key < 0 || key >= INPUT_COUNT || !takes_input[key])
      return refuse(UMAMI_NO_SUCH_INPUT, "the input with the key %d is not supported", key);
    r.in[key] = inputs[i] ? (const char *)inputs[i] + offset * input_size(key) : NULL;
  }
  for (size_t i = 0; i < output_count; i++) {
    const int key = output_keys[i];
    if (key < 0 || key >= OUTPUT_COUNT)
      return refuse(UMAMI_NO_SUCH_OUTPUT, "the output with the key %d is not supported", key);
    const bool is_array = outputs[i] && key != OUT_STREAM;
    r.out[key] = is_array ? (char *)outputs[i] + offset * output_size(key) : outputs[i];
  }
  if (count == 0)
    return UMAMI_DONE;
  if (missing_input(&r))
    return refuse(UMAMI_INPUT_IS_MISSING, "the call has no %s", missing_input(&r));
  fpe_me_error error;
  if ((setup.device == FPE_ME_CUDA ? request_evaluate_resident : request_evaluate)(self->plans, &r,
                                                                                   &error))
    return refuse(UMAMI_FAILED, "%s", error.message);
  return UMAMI_DONE;
}
