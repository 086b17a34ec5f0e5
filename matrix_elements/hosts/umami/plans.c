#include "matrix_elements/hosts/umami/plans.h"

#include "matrix_elements/hosts/bad_events.h"

#include <fpe/robust.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

umami_setup setup = {.marker = SETUP_MARKER};

typedef struct shared_plans {
  family family;
  struct shared_plans *next;
  size_t users;
  bad_event_log *logs; /* one for each flavour */
  double parameters[]; /* the model's free ones */
} shared_plans;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static shared_plans *in_use;

fpe_me_code setup_open_model(const char *card, fpe_me_model **model, fpe_me_error *error) {
  const fpe_me_masses masses = setup.complex_masses ? FPE_ME_COMPLEX_MASSES : FPE_ME_REAL_MASSES;
  fpe_me_code code = fpe_me_model_open(*setup.model ? setup.model : NULL, masses, model, error);
  if (code || (code = fpe_me_model_read_card(*model, card, error)))
    return code;
  fpe_me_model_set_t_channel_widths(*model, setup.t_channel_widths);
  code = fpe_me_model_set_bwcutoff(*model, setup.bwcutoff, error);
  for (int beam = 0; beam < 2 && !code; beam++)
    code = fpe_me_model_set_polarisation(*model, beam + 1, setup.polarisations[beam], error);
  return code;
}

static void plans_destroy(shared_plans *self) {
  for (size_t i = 0; i < self->family.flavour_count; i++)
    fpe_me_process_destroy(self->family.flavours[i].process);
  pool_close(&self->family.memory);
  free(self->family.flavours);
  free(self->logs);
  free(self);
}

static fpe_me_code flavours_plan(shared_plans *self, const fpe_me_model *model,
                                 fpe_me_error *error) {
  family *all = &self->family;
  all->flavours = calloc((size_t)setup.flavour_count, sizeof *all->flavours);
  self->logs = calloc((size_t)setup.flavour_count, sizeof *self->logs);
  if (!all->flavours || !self->logs)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  all->flavour_count = (size_t)setup.flavour_count;
  fpe_me_options options = {.colours = setup.colours,
                            .precision = setup.precision,
                            .isa = setup.isa,
                            .device = setup.device};
  const char *text = setup.texts;
  fpe_me_code code = FPE_ME_OK;
  for (size_t i = 0; i < all->flavour_count && !code; i++, text += strlen(text) + 1) {
    all->flavours[i].text = text;
    self->logs[i].prefix = "libfpeme_umami";
    bad_event_log_attach(&self->logs[i], text, &options);
    code = flavour_plan(&all->flavours[i], model, options, error);
  }
  if (code || (code = family_join(all, model, error)) || all->digest == setup.digest)
    return code;
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                     "with these parameters '%s' has other diagrams, helicities or colour flows "
                     "than it was set up with: run fpe-me umami with them",
                     setup.texts);
}

static bool has_parameters(const shared_plans *self, const fpe_me_model *model) {
  fpe_me_parameter each;
  for (size_t i = 0; fpe_me_model_parameter(model, i, &each); i++)
    if (fpe_to_bits(each.value) != fpe_to_bits(self->parameters[i]))
      return false;
  return true;
}

static fpe_me_code plans_create(const fpe_me_model *model, shared_plans **out,
                                fpe_me_error *error) {
  fpe_me_parameter each;
  size_t count = 0;
  while (fpe_me_model_parameter(model, count, &each))
    count++;
  shared_plans *self = calloc(1, sizeof *self + count * sizeof *self->parameters);
  if (!self)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  for (size_t i = 0; fpe_me_model_parameter(model, i, &each); i++)
    self->parameters[i] = each.value;
  const fpe_me_code code = flavours_plan(self, model, error);
  if (code) {
    plans_destroy(self);
    return code;
  }
  self->next = in_use;
  *out = in_use = self;
  return FPE_ME_OK;
}

fpe_me_code plans_acquire(const fpe_me_model *model, const family **out, fpe_me_error *error) {
  pthread_mutex_lock(&lock);
  shared_plans *found = in_use;
  while (found && !has_parameters(found, model))
    found = found->next;
  const fpe_me_code code = found ? FPE_ME_OK : plans_create(model, &found, error);
  if (found) {
    found->users++;
    memcpy(setup.masses, flavour_info(found->family.flavours)->mass, sizeof setup.masses);
    *out = &found->family;
  }
  pthread_mutex_unlock(&lock);
  return code;
}

void plans_release(const family *plans) {
  pthread_mutex_lock(&lock);
  shared_plans **link = &in_use;
  while (*link && &(*link)->family != plans)
    link = &(*link)->next;
  shared_plans *self = *link;
  if (self && --self->users == 0) {
    *link = self->next;
    plans_destroy(self);
  }
  pthread_mutex_unlock(&lock);
}

void plans_copy_masses(double *masses) {
  pthread_mutex_lock(&lock);
  memcpy(masses, setup.masses, (size_t)setup.legs * sizeof *masses);
  pthread_mutex_unlock(&lock);
}
