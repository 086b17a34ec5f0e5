/* The values of a UFO model's quantities, and the masses and vertices that follow. */
#include "matrix_elements/model/ufo/ufo.h"

#include <fenv.h>
#include <fpe/robust.h>
#include <math.h>
#include <string.h>

static series evaluate(const ufo *u, const quantity *q, bool has_complex_masses) {
  if (q->complex_mass != 0)
    return series_constant(q->complex_mass);
  if (q->is_tied) {
    series factor = series_constant(q->factor);
    return q->other == NO_QUANTITY ? factor : series_multiply(&factor, &u->values[q->other]);
  }
  if (q->kind == EXTERNAL)
    return series_constant(q->input);
  series s = formula_evaluate(&q->formula, u->values);
  return q->is_real && !has_complex_masses ? series_real_part(&s) : s;
}

static void follow(quantity *q, const quantity *used) {
  q->follows_restricted |= used->follows_restricted;
  if (q->auto_width == NO_QUANTITY)
    q->auto_width = used->auto_width;
}

/* Evaluates a quantity after those that it uses, and returns it. */
static const quantity *settle(fpe_me_model *model, int index, bool has_complex_masses) {
  ufo *u = model->ufo;
  quantity *q = &u->quantities.items[index];
  series *s = &u->values[index];
  if (q->is_evaluated)
    return q;
  q->is_evaluated = true;
  q->follows_restricted = q->is_restricted;
  if (q->complex_mass == 0)
    q->auto_width = quantity_is_free(q) && !fpe_isfinite(q->input) ? index : NO_QUANTITY;
  s->value = fpe_from_bits(0x7ff8000000000000U); /* NaN, for one that is tied to its own result */
  if (q->is_tied && q->other != NO_QUANTITY)
    follow(q, settle(model, q->other, has_complex_masses));
  for (size_t i = 0; q->kind != EXTERNAL && !q->is_tied && i < q->formula.count; i++)
    if (q->formula.steps[i].action == STEP_QUANTITY)
      follow(q, settle(model, q->formula.steps[i].quantity, has_complex_masses));
  *s = evaluate(u, q, has_complex_masses);

  /* MadGraph sets these two for each event. */
  if (quantity_is_named(q, "aS")) {
    model->gs = 2 * sqrt(creal(s->value)) * sqrt(M_PI);
    *s = (series){s->value, 2, 1, false, {1 / (4 * M_PI)}};
  } else if (quantity_is_named(q, "G")) {
    model->gs = creal(s->value);
    *s = (series){s->value, 1, 1, false, {1}};
  }
  return q;
}

static void settle_all(fpe_me_model *model, bool has_complex_masses) {
  ufo *u = model->ufo;
  for (size_t i = 0; i < u->quantities.count; i++)
    u->quantities.items[i].is_evaluated = false;
  for (size_t i = 0; i < u->quantities.count; i++)
    settle(model, (int)i, has_complex_masses);
}

static double size_of(const series *s) {
  return series_is_finite(s) ? fabs(creal(s->value))
                             : fpe_from_bits(0x7ff0000000000000U); /* infinity */
}

/* The least power of g_s. One that vanishes goes by its QCD order, to fit in with the others. */
static int strong_power(const fpe_me_model *model, const vertex *v) {
  int least = -1;
  for (const vertex_term *t = v->terms; t < v->terms + v->term_count; t++)
    if (t->coupling->count && (least < 0 || t->coupling->least < least))
      least = t->coupling->least > 0 ? t->coupling->least : 0;
  if (least < 0)
    least = vertex_order(model, v, model_find_order(model, "QCD"));
  return least > 0 ? least : 0;
}

static void derive_real_masses(fpe_me_model *model) {
  ufo *u = model->ufo;
  for (size_t i = 0; i < u->quantities.count; i++)
    u->quantities.items[i].complex_mass = 0;
  settle_all(model, false);
  for (size_t i = 0; i < u->quantities.count; i++)
    u->quantities.items[i].value = creal(u->values[i].value);
  for (int i = 0; i < model->particle_count; i++) {
    particle *p = &model->particles[i];
    const series *mass = &u->values[u->particle_sources.items[i].mass];
    p->mass = size_of(mass);
    p->inner_mass = creal(mass->value);
    p->has_negative_mass = creal(mass->value) < 0;
    p->width = size_of(&u->values[u->particle_sources.items[i].width]);
  }
}

/* Formulas get sqrt(M^2 - i M width) in place of each mass that the card sets. A mass that the
 * model derives is then complex too, and so decides its particle's width. */
static void derive_complex_masses(fpe_me_model *model) {
  ufo *u = model->ufo;
  for (int i = model->particle_count; i-- > 0;) {
    particle *p = &model->particles[i];
    quantity *mass = &u->quantities.items[u->particle_sources.items[i].mass];
    p->inner_mass = copysign(1, mass->value) * csqrt(p->mass * (p->mass - I * p->width));
    if (mass->kind == EXTERNAL) {
      mass->complex_mass = p->inner_mass;
      mass->auto_width = u->quantities.items[u->particle_sources.items[i].width].auto_width;
    }
  }
  settle_all(model, true);
  for (int i = 0; i < model->particle_count; i++) {
    particle *p = &model->particles[i];
    int mass = u->particle_sources.items[i].mass;
    if (u->quantities.items[mass].kind == EXTERNAL || p->mass == 0 || p->width == 0)
      continue;
    p->inner_mass = u->values[mass].value;
    double complex square = p->inner_mass * p->inner_mass;
    p->mass = size_of((series[]){series_constant(sqrt(creal(square)))});
    p->width = size_of((series[]){series_constant(cimag(square) / p->mass)});
  }
}

static bool is_restricted_away(const ufo *u, const vertex *v) {
  for (const vertex_term *t = v->terms; t < v->terms + v->term_count; t++)
    if (!u->quantities.items[t->coupling - u->values].follows_restricted)
      return false;
  return vertex_vanishes(v);
}

void ufo_derive(fpe_me_model *model) {
  const ufo *u = model->ufo;
  fenv_t environment;
  feholdexcept(&environment);
  derive_real_masses(model);
  if (model->has_complex_masses)
    derive_complex_masses(model);
  fesetenv(&environment);
  model->vertex_count = 0;
  for (vertex *v = u->vertices.items; v < u->vertices.items + u->vertices.count; v++) {
    v->qcd = strong_power(model, v);
    if (!is_restricted_away(u, v))
      model->vertices[model->vertex_count++] = *v;
  }
}

int ufo_find(const ufo *u, const address *at) {
  for (size_t i = 0; i < u->quantities.count; i++) {
    const address *own = &u->quantities.items[i].address;
    if (own->block && own->count == at->count &&
        memcmp(own->indices, at->indices, (size_t)at->count * sizeof *at->indices) == 0 &&
        strcmp(own->block, at->block) == 0)
      return (int)i;
  }
  return NO_QUANTITY;
}

address_text address_spell(const address *at) {
  address_text out;
  int length = snprintf(out.text, sizeof out.text, "%.60s", at->block);
  for (int i = 0; i < at->count; i++)
    length += snprintf(out.text + length, sizeof out.text - (size_t)length, " %d", at->indices[i]);
  return out;
}
