/* What a restriction makes of a UFO model's quantities and vertices. */
#include "matrix_elements/model/ufo/ufo.h"

#include <fenv.h>
#include <math.h>

/* A restriction card gives these for a parameter that is to stay free, and be 0 or 1 by default. */
static const double free_zero = 0.000001e-99, free_one = 9.999999e-1;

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
    if (quantity_is_free(other) && fabs(other->input) == fabs(q->input) &&
        other->input != free_zero && other->input != free_one &&
        strcmp(other->address.block, q->address.block) == 0)
      quantity_tie(q, (int)(other - u->quantities.items), other->input == q->input ? 1 : -1);
}

static void tie_parameters(ufo *u) {
  for (int i = 0; i < (int)u->quantities.count; i++) {
    quantity *q = &u->quantities.items[i];
    double complex value = u->values[i].value;
    if (q->kind == COUPLING || q->is_tied || quantity_is_named(q, "aS") ||
        quantity_is_named(q, "G"))
      continue;
    if (value == 0 || (value == 1 && !is_mass_or_width(u, i)))
      quantity_tie(q, NO_QUANTITY, creal(value));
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

static void drop_vanishing_terms(ufo *u) {
  double negligible = negligible_size(u);
  size_t kept = 0;
  for (size_t i = 0; i < u->vertices.count; i++) {
    vertex v = u->vertices.items[i];
    int count = v.term_count;
    v.term_count = 0;
    for (const vertex_term *t = v.terms; t < v.terms + count; t++)
      if (t->coupling->value != 0 && !(cabs(t->coupling->value) < negligible))
        v.terms[v.term_count++] = *t;
    if (v.term_count)
      u->vertices.items[kept++] = v;
  }
  u->vertices.count = kept;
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
        quantity_tie(q, (int)k, sign);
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
  drop_vanishing_terms(u);
  for (const vertex *v = u->vertices.items; v < u->vertices.items + u->vertices.count; v++)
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
