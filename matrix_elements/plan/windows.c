#include "matrix_elements/plan/windows.h"

#include <math.h>

/* madevent takes a wider particle as never on shell. */
static const double widest = 0.1;

static window window_of(const skeleton *s, fpe_me_propagator line) {
  const fpe_me_model *model = s->model;
  int species = model_find_pdg(model, line.pdg);
  const particle *x = &model->particles[species];
  double width = fmax(x->width, x->mass * model->least_width), reach = model->bwcutoff * width;
  if (x->width == 0 || reach == 0 || width >= widest * x->mass ||
      !constraints_veto_pole(model, s->reaction, line.legs, species))
    return (window){0, 0, 0};
  double below = x->mass - reach, above = x->mass + reach;
  return (window){line.legs & 1 ? line.legs ^ ((1U << s->legs) - 1) : line.legs,
                  below * fabs(below), above * above};
}

window *windows_build(const recursion *r, const diagram_list *diagrams, const numbering *n) {
  const skeleton *s = r->feynman->skeleton;
  const size_t row = (size_t)s->legs - 3;
  window *all = NULL;
  for (size_t i = 0; i < diagrams->count && s->reaction->veto_count; i++) {
    fpe_me_propagator lines[FPE_ME_MAX_LEGS];
    diagram_list_propagators(r, &diagrams->items[i], lines);
    for (size_t k = 0; k < row; k++) {
      window made = window_of(s, lines[k]);
      if (made.legs && !all)
        all = pool_take(r->feynman->graph->pool, diagrams->count * row, sizeof *all);
      if (made.legs)
        all[n->order[i] * row + k] = made;
    }
  }
  return all;
}
