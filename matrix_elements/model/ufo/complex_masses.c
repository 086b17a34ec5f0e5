/* What MadGraph's `set complex_mass_scheme True` does to a model's free parameters. values.c has
 * the complex masses themselves. */
#include "matrix_elements/model/ufo/ufo.h"

#include <fenv.h>
#include <fpe/robust.h>
#include <math.h>
#include <string.h>

double ufo_w_mass(double alpha, double fermi, double z_mass) {
  fenv_t environment;
  feholdexcept(&environment);
  FPE_BARRIER(alpha);
  double sw2_cw2 = alpha * M_PI / (M_SQRT2 * fermi * z_mass * z_mass);
  double mass = sw2_cw2 > 0 && sw2_cw2 <= 0.25 ? z_mass * sqrt(0.5 + sqrt(0.25 - sw2_cw2)) : 0;
  FPE_BARRIER(mass);
  fesetenv(&environment);
  return mass;
}

static int find_name(const ufo *u, const char *name) {
  for (size_t i = 0; i < u->quantities.count; i++)
    if (quantity_is_named(&u->quantities.items[i], name))
      return (int)i;
  return NO_QUANTITY;
}

/* Whether the W mass follows from these three by the tree-level formula, and from nothing else. */
static bool has_usual_w_mass(const ufo *u, const electroweak *e) {
  const quantity *all = u->quantities.items, *w = &all[e->w_mass];
  if (e->alpha == NO_QUANTITY || e->fermi == NO_QUANTITY || e->z_mass == NO_QUANTITY ||
      w->kind != INTERNAL || all[e->fermi].kind != EXTERNAL)
    return false;
  for (const formula_step *s = w->formula.steps; s < w->formula.steps + w->formula.count; s++)
    if (s->action == STEP_QUANTITY && s->quantity != e->alpha && s->quantity != e->fermi &&
        s->quantity != e->z_mass)
      return false;
  double usual = ufo_w_mass(all[e->alpha].value, all[e->fermi].value, all[e->z_mass].value);
  return fpe_isfinite(w->value) && fabs(usual - w->value) < 1e-12 * usual;
}

/* The W has a width of its own, so its mass becomes free in place of G_F. */
static void free_w_mass(pool *scratch, void *argument) {
  fpe_me_model *model = argument;
  ufo *u = model->ufo;
  int w = model_find_pdg(model, PDG_W);
  if (w < 0 || model->particles[w].width == 0)
    return;
  electroweak e = {u->particle_sources.items[w].mass, find_name(u, "MZ"), find_name(u, "aEW"),
                   find_name(u, "Gf")};
  if (!has_usual_w_mass(u, &e))
    return;
  char text[128]; /* pi / sqrt(2) * alpha / (MW^2 (1 - MW^2 / MZ^2)) */
  snprintf(text, sizeof text, "2.221441469079183 $aEW * $%d 2 ^ 1 $%d $MZ / 2 ^ - * /", e.w_mass,
           e.w_mass);
  quantity *fermi = &u->quantities.items[e.fermi], *mass = &u->quantities.items[e.w_mass];
  fermi->formula = ufo_parse_formula(scratch, u, text);
  fermi->kind = INTERNAL;
  mass->kind = EXTERNAL;
  mass->address = (address){"mass", 1, {PDG_W}};
  mass->input = mass->value;
  u->electroweak = e;
  u->has_free_w_mass = true;
}

fpe_me_code ufo_make_masses_complex(fpe_me_model *model, fpe_me_error *error) {
  ufo *u = model->ufo;
  fpe_me_code code = pool_run(free_w_mass, model, error);
  for (quantity *q = u->quantities.items; q < u->quantities.items + u->quantities.count; q++) {
    bool is_yukawa = q->kind == EXTERNAL && strcmp(q->address.block, "yukawa") == 0;
    int fermion = is_yukawa ? model_find_pdg(model, q->address.indices[0]) : -1;
    if (fermion >= 0)
      quantity_tie(q, u->particle_sources.items[fermion].mass, 1);
  }
  model->has_complex_masses = true;
  ufo_derive(model);
  return code;
}
