/* The model's part of the C interface. */
#include "matrix_elements/model/model.h"

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/model/standard_model.h"

#include <fpe/robust.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int model_find_pdg(const fpe_me_model *model, int pdg) {
  for (int i = 0; i < model->particle_count; i++)
    if (model->particles[i].pdg == pdg)
      return i;
  return -1;
}

/* A model may have names that differ only in their case, so an exact one comes first. */
int model_find_name(const fpe_me_model *model, const char *name) {
  for (int pass = 0; pass < 3; pass++)
    for (int i = 0; i < model->particle_count; i++) {
      const char *known = pass < 2 ? model->particles[i].name : model->particles[i].own_name;
      if ((pass ? strcasecmp : strcmp)(known, name) == 0)
        return i;
    }
  int pdg;
  const char *rest = integer_parse(name, &pdg);
  return rest && !*rest ? model_find_pdg(model, pdg) : -1;
}

/* The quantity that MadGraph puts in the place of one, or NO_QUANTITY for its ZERO. */
static int stand_in(const ufo *u, int index) {
  const quantity *q = &u->quantities.items[index];
  if (q->is_restricted || quantity_is_named(q, "ZERO") || (q->is_tied && q->factor == 0))
    return NO_QUANTITY;
  return q->is_tied && q->factor == 1 && q->other != NO_QUANTITY ? q->other : index;
}

int model_first_alike(const fpe_me_model *model, int pdg) {
  const ufo *u = model->ufo;
  const particle_source *sources = u->particle_sources.items;
  int own = model_find_pdg(model, pdg);
  for (int i = 0; i < own; i++)
    if (model->particles[i].colour == model->particles[own].colour &&
        stand_in(u, sources[i].mass) == stand_in(u, sources[own].mass) &&
        stand_in(u, sources[i].width) == stand_in(u, sources[own].width))
      return i;
  return own;
}

int model_find_order(const fpe_me_model *model, const char *name) {
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < model->order_count; i++)
      if ((pass ? strcasecmp : strcmp)(model->orders[i].name, name) == 0)
        return i;
  return strcasecmp(name, "WEIGHTED") == 0 ? ORDER_WEIGHTED : NO_ORDER;
}

int vertex_order(const fpe_me_model *model, const vertex *v, int order) {
  int sum = 0;
  for (int i = 0; i < v->order_count; i++) {
    order_power x = v->orders[i];
    sum += x.power * (order == ORDER_WEIGHTED ? model->orders[x.order].weight : order == x.order);
  }
  return sum;
}

bool vertex_vanishes(const vertex *v) {
  for (int i = 0; i < v->term_count; i++)
    if (!series_is_zero(v->terms[i].coupling))
      return false;
  return true;
}

/* The failure for a quantity that has no finite value: "the mass of", "t". */
static fpe_me_code fail_no_value(const ufo *u, int index, const char *what, const char *name,
                                 fpe_me_error *error) {
  const int width = u->quantities.items[index].auto_width;
  if (width == NO_QUANTITY)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "%s %s has no finite value with this parameter card", what, name);
  const quantity *q = &u->quantities.items[width];
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                     "%s %s has no value, since %s leaves %s (%s) as Auto: the engine computes "
                     "no widths, so give it in a parameter card",
                     what, name, u->auto_card, address_spell(&q->address).text, q->name);
}

fpe_me_code particle_check(const fpe_me_model *model, const particle *p, bool is_needed,
                           fpe_me_error *error) {
  const double least_mass = 1e-15, most = 1e11; /* GeV */
  if (p->obstacle && is_needed)
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED,
                       "the process needs the particle %s, which has %s: that is not supported",
                       p->name, p->obstacle);
  const ufo *u = model->ufo;
  const particle_source source = u->particle_sources.items[p - model->particles];
  if (!fpe_isfinite(p->mass))
    return fail_no_value(u, source.mass, "the mass of", p->name, error);
  if (!fpe_isfinite(p->width))
    return fail_no_value(u, source.width, "the width of", p->name, error);
  if (p->mass > most || p->width > most || (p->mass > 0 && p->mass < least_mass))
    return fpe_me_fail(
        error, FPE_ME_BAD_ARGUMENT,
        "%s has the mass %g and the width %g: each must be below %g, and a mass 0 or "
        "above %g",
        p->name, p->mass, p->width, most, least_mass);
  return FPE_ME_OK;
}

fpe_me_code vertex_check(const fpe_me_model *model, const vertex *v, fpe_me_error *error) {
  for (int i = 0; i < v->term_count; i++) {
    const vertex_term *t = &v->terms[i];
    const char *obstacle = t->colour->obstacle ? t->colour->obstacle : t->lorentz->obstacle;
    if (!series_is_finite(t->coupling))
      return fail_no_value(model->ufo, (int)(t->coupling - model->ufo->values), "the coupling",
                           t->coupling_name, error);
    if (t->coupling->is_irregular || t->coupling->least < 0)
      obstacle = "a coupling that is no polynomial in g_s";
    if (obstacle && (!series_is_zero(t->coupling) || v->legs > VERTEX_MAX_LEGS))
      return fpe_me_fail(
          error, FPE_ME_UNSUPPORTED,
          "the process needs the vertex %s of vertices.py, which has %s: that is not supported",
          v->name, obstacle);
  }
  return FPE_ME_OK;
}

static quantity *find_parameter(const fpe_me_model *model, const char *block, int index) {
  int found = ufo_find(model->ufo, &(address){block, 1, {index}});
  return found == NO_QUANTITY ? NULL : &model->ufo->quantities.items[found];
}

void fpe_me_model_destroy(fpe_me_model *model) {
  if (model && model->ufo) {
    pool_close(&model->ufo->memory);
    free(model->ufo);
  }
  free(model);
}

static fpe_me_code parameter_set(fpe_me_model *model, const char *block, int index, double value,
                                 bool restricts, fpe_me_error *error) {
  if (!model || !block)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model or the block is NULL");
  quantity *q = find_parameter(model, block, index);
  if (!q || !quantity_is_free(q))
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s %d is not a free parameter", block, index);
  if (!fpe_isfinite(value))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "%s %d is not a finite number", block, index);
  FPE_BARRIER(value);

  const quantity before = *q;
  q->input = value;
  q->is_restricted = restricts;
  int found = (int)(q - model->ufo->quantities.items);
  fpe_me_code code =
      model->is_built_in ? standard_model_check(model->ufo, found, error) : FPE_ME_OK;
  if (code != FPE_ME_OK)
    *q = before;
  ufo_derive(model);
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

void fpe_me_model_set_shared_channels(fpe_me_model *model, bool share) {
  if (model)
    model->has_shared_channels = share;
}

fpe_me_code fpe_me_model_set_least_width(fpe_me_model *model, double share, fpe_me_error *error) {
  if (!model || fpe_to_bits(share) > fpe_to_bits(1.0))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the model is NULL, or the least width is not from 0 to 1 of the mass");
  model->least_width = share;
  return FPE_ME_OK;
}

fpe_me_code fpe_me_model_set_bwcutoff(fpe_me_model *model, double widths, fpe_me_error *error) {
  if (!model || fpe_to_bits(widths) > fpe_to_bits(1e18))
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "the model is NULL, or bwcutoff is not from 0 to 1e18");
  model->bwcutoff = widths;
  return FPE_ME_OK;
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
  const quantity *q = find_parameter(model, block, index);
  int owner = model_find_pdg(model, index);
  if (q)
    *value = q->value;
  else if (owner >= 0 && strcmp(block, "mass") == 0)
    *value = model->particles[owner].mass;
  else if (owner >= 0 && strcmp(block, "decay") == 0)
    *value = model->particles[owner].width;
  else
    return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "the model has no %s %d", block, index);
  return FPE_ME_OK;
}

bool fpe_me_model_parameter(const fpe_me_model *model, size_t number, fpe_me_parameter *out) {
  if (!model || !out)
    return false;
  for (size_t i = 0; i < model->ufo->quantities.count; i++) {
    const quantity *q = &model->ufo->quantities.items[i];
    if (quantity_is_free(q) && number-- == 0) {
      const address *at = &q->address;
      *out = (fpe_me_parameter){q->name, at->block, at->count, at->indices, q->input};
      return true;
    }
  }
  return false;
}

const char *fpe_me_model_particle_name(const fpe_me_model *model, int pdg) {
  int found = model ? model_find_pdg(model, pdg) : -1;
  return found < 0 ? NULL : model->particles[found].name;
}

int fpe_me_model_particle_colour(const fpe_me_model *model, int pdg) {
  int found = model ? model_find_pdg(model, pdg) : -1;
  const particle *p = found < 0 ? NULL : &model->particles[found];
  return !p ? 0 : p->is_antitriplet ? -(int)p->colour : (int)p->colour;
}
