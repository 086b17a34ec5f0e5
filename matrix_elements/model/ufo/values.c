/* The values of a UFO model's quantities, and what a restriction makes of them. */
#include "matrix_elements/model/ufo/ufo.h"

#include <fenv.h>
#include <fpe/robust.h>
#include <math.h>
#include <string.h>

/* MadGraph knows the strong coupling by these names, and sets them for each event. */
static bool is_named(const quantity *q, const char *name) {
  return q->kind != COUPLING && strcmp(q->name, name) == 0;
}

static series evaluate(fpe_me_model *model, const quantity *q) {
  const ufo *u = model->ufo;
  if (q->is_tied && q->kind != COUPLING) {
    series factor = series_constant(q->factor);
    return q->other == NO_QUANTITY ? factor : series_multiply(&factor, &u->values[q->other]);
  }
  series s =
      q->kind == EXTERNAL ? series_constant(q->input) : formula_evaluate(&q->formula, u->values);
  if (is_named(q, "aS")) {
    model->gs = 2 * sqrt(creal(s.value)) * sqrt(M_PI);
    return (series){s.value, 2, 1, false, {1 / (4 * M_PI)}};
  }
  if (is_named(q, "G")) {
    model->gs = creal(s.value);
    return (series){s.value, 1, 1, false, {1}};
  }
  return s;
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

void ufo_derive(fpe_me_model *model) {
  ufo *u = model->ufo;
  fenv_t environment;
  feholdexcept(&environment);
  for (size_t i = 0; i < u->quantities.count; i++)
    u->values[i] = evaluate(model, &u->quantities.items[i]);
  for (size_t i = 0; i < u->quantities.count; i++) {
    const quantity *q = &u->quantities.items[i];
    if (q->is_tied && q->kind == COUPLING && q->other != NO_QUANTITY)
      u->values[i] = series_multiply((series[]){series_constant(q->factor)}, &u->values[q->other]);
  }
  for (int i = 0; i < model->particle_count; i++) {
    particle *p = &model->particles[i];
    const series *mass = &u->values[u->particle_sources.items[i].mass];
    p->mass = size_of(mass);
    p->has_negative_mass = creal(mass->value) < 0;
    p->width = size_of(&u->values[u->particle_sources.items[i].width]);
  }
  for (int i = 0; i < model->vertex_count; i++)
    model->vertices[i].qcd = strong_power(model, &model->vertices[i]);
  fesetenv(&environment);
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

/* ---- Restrictions ---- */

/* A restriction card gives these for a parameter that is to stay free, and be 0 or 1 by default. */
static const double free_zero = 0.000001e-99, free_one = 9.999999e-1;

static void tie(quantity *q, int other, double factor) {
  q->is_tied = true;
  q->other = other;
  q->factor = factor;
}

static bool is_mass_or_width(const ufo *u, int index) {
  for (size_t i = 0; i < u->particle_sources.count; i++)
    if (u->particle_sources.items[i].mass == index || u->particle_sources.items[i].width == index)
      return true;
  return false;
}

/* To the first one in its block that has the same size. */
static void tie_external(ufo *u, quantity *q) {
  if (q->input == 0 || q->input == 1 || q->input == free_zero || q->input == free_one ||
      strcmp(q->address.block, "decay") == 0)
    return;
  for (const quantity *other = u->quantities.items; other < q && !q->is_tied; other++)
    if (other->kind == EXTERNAL && !other->is_tied && fabs(other->input) == fabs(q->input) &&
        other->input != free_zero && other->input != free_one &&
        strcmp(other->address.block, q->address.block) == 0)
      tie(q, (int)(other - u->quantities.items), other->input == q->input ? 1 : -1);
}

static void tie_parameters(ufo *u) {
  for (int i = 0; i < (int)u->quantities.count; i++) {
    quantity *q = &u->quantities.items[i];
    double complex value = u->values[i].value;
    if (q->kind == COUPLING || is_named(q, "aS") || is_named(q, "G"))
      continue;
    if (value == 0 || (value == 1 && !is_mass_or_width(u, i)))
      tie(q, NO_QUANTITY, creal(value));
    else if (q->kind == EXTERNAL)
      tie_external(u, q);
  }
}

/* MadGraph takes a coupling below 1e-13 for zero, unless the model has one just above that. */
static double negligible_size(const ufo *u) {
  for (size_t i = 0; i < u->quantities.count; i++) {
    double size = cabs(u->values[i].value);
    if (u->quantities.items[i].kind == COUPLING && size >= 1e-13 && size < 1e-10)
      return 0;
  }
  return 1e-13;
}

static void drop_vanishing_terms(fpe_me_model *model) {
  double negligible = negligible_size(model->ufo);
  int kept = 0;
  for (int i = 0; i < model->vertex_count; i++) {
    vertex v = model->vertices[i];
    int count = v.term_count;
    v.term_count = 0;
    for (const vertex_term *t = v.terms; t < v.terms + count; t++)
      if (t->coupling->value != 0 && !(cabs(t->coupling->value) < negligible))
        v.terms[v.term_count++] = *t;
    if (v.term_count)
      model->vertices[kept++] = v;
  }
  model->vertex_count = kept;
}

static bool have_same_orders(const vertex *a, const vertex *b) {
  return a->order_count == b->order_count &&
         memcmp(a->orders, b->orders, (size_t)a->order_count * sizeof *a->orders) == 0;
}

/* 1 or -1 if `a` is that times `b`, to MadGraph's ten digits. Otherwise 0. */
static int likeness(double complex a, double complex b) {
  double rounding = 1e-11 * (fabs(creal(a)) + fabs(cimag(a)));
  for (int sign = -1; sign <= 1; sign += 2)
    if (fabs(creal(a) - sign * creal(b)) + fabs(cimag(a) - sign * cimag(b)) < rounding)
      return sign;
  return 0;
}

/* Each to the first in the alphabet that has its orders and its size. `users` has a vertex for each
 * coupling that is in use. */
static void tie_couplings(ufo *u, const vertex *const *users) {
  for (size_t i = 0; i < u->quantities.count; i++) {
    quantity *q = &u->quantities.items[i];
    const char *first = q->name;
    for (size_t k = 0; users[i] && k < u->quantities.count; k++) {
      int sign = users[k] ? likeness(u->values[i].value, u->values[k].value) : 0;
      if (sign && strcmp(u->quantities.items[k].name, first) < 0 &&
          have_same_orders(users[i], users[k])) {
        first = u->quantities.items[k].name;
        tie(q, (int)k, sign);
      }
    }
  }
}

static void restrict_all(pool *scratch, void *argument) {
  fpe_me_model *model = argument;
  ufo *u = model->ufo;
  const vertex **users = pool_take(scratch, u->quantities.count, sizeof(vertex *));
  fenv_t environment;
  feholdexcept(&environment);
  drop_vanishing_terms(model);
  for (const vertex *v = model->vertices; v < model->vertices + model->vertex_count; v++)
    for (int i = 0; i < v->term_count; i++)
      users[v->terms[i].coupling - u->values] = v;
  tie_couplings(u, users);
  tie_parameters(u);
  for (quantity *q = u->quantities.items; q < u->quantities.items + u->quantities.count; q++)
    q->input = q->input == free_zero ? 0 : q->input == free_one ? 1 : q->input;
  fesetenv(&environment);
  ufo_derive(model);
}

fpe_me_code ufo_restrict(fpe_me_model *model, fpe_me_error *error) {
  return pool_run(restrict_all, model, error);
}
