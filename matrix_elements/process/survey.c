/* What the diagrams of a skeleton use. */
#include "matrix_elements/process/skeleton.h"

#include <math.h>

enum { MOST_QCD = 16 }; /* more would not survive the last multiplications of an event's value */

/* In GeV: the scale against which a coupling with a dimension is taken, if no mass is larger. */
static const double coupling_scale = 64;

static void require(pool *p, fpe_me_code code, const fpe_me_error *cause) {
  if (code)
    pool_fail(p, code, "%s", cause->message);
}

static bool joins_massive_vectors(const fpe_me_model *model, const vertex *v) {
  int vectors = 0, massive = 0;
  for (int leg = 0; leg < v->legs; leg++) {
    vectors += model->particles[v->particles[leg]].spin == SPIN_VECTOR;
    massive += particle_states(&model->particles[v->particles[leg]]) == 3;
  }
  return vectors >= 3 && massive > 0;
}

static void survey_vertex(pool *p, skeleton *s, const vertex *v) {
  fpe_me_error cause;
  require(p, vertex_check(s->model, v, &cause), &cause);
  s->has_gauge_cancellations |= joins_massive_vectors(s->model, v);
  for (const vertex_term *t = v->terms; t < v->terms + v->term_count; t++) {
    s->colour.has_traces |= !t->colour->is_of_f;
    for (int i = 0; i < t->lorentz->count; i++) {
      s->divides_by_unit |= t->lorentz->terms[i].dimension < 0;
      if (t->lorentz->terms[i].dimension != 0)
        s->heaviest = fmax(s->heaviest, coupling_scale);
    }
  }
}

/* A source has no propagator, and that of a current whose couplings are all zero does not matter.
 */
static bool needs_particle(const branch *b) {
  for (size_t i = 0; i < b->splits.count; i++)
    if (!vertex_vanishes(b->splits.items[i].rule->vertex))
      return !b->is_source;
  return b->splits.count == 0;
}

static bool is_massless_pair(const skeleton *s, unsigned legs) {
  return __builtin_popcount(legs) == 2 && (legs & s->fermions) == legs &&
         skeleton_leg(s, __builtin_ctz(legs))->mass == 0 &&
         skeleton_leg(s, 31 - __builtin_clz(legs))->mass == 0;
}

/* The p p / M^2 of a massive vector's propagator drops out of each diagram only against the current
 * of two massless legs. Otherwise it cancels between diagrams. */
static bool has_longitudinal_part(const skeleton *s, const branch *b) {
  return b->splits.count && !b->is_source &&
         particle_states(&s->model->particles[b->particle]) == 3 && !is_massless_pair(s, b->legs) &&
         !is_massless_pair(s, ~b->legs & ((1U << s->legs) - 1));
}

static void survey_branch(pool *p, skeleton *s, branch *b) {
  if (!b || b->is_used)
    return;
  b->is_used = true;
  const particle *x = &s->model->particles[b->particle];
  fpe_me_error cause;
  require(p, particle_check(s->model, x, needs_particle(b), &cause), &cause);
  s->heaviest = fmax(s->heaviest, fmax(x->mass, x->width));
  s->divides_by_unit |= particle_states(x) == 3;
  s->has_gauge_cancellations |= has_longitudinal_part(s, b);
  for (size_t i = 0; i < b->splits.count; i++) {
    for (int child = 0; child < RULE_MAX_INPUTS; child++)
      survey_branch(p, s, b->splits.items[i].children[child]);
    survey_vertex(p, s, b->splits.items[i].rule->vertex);
  }
}

void skeleton_survey(pool *p, skeleton *s) {
  for (size_t i = 0; i < s->cuts.count; i++) {
    cut c = s->cuts.items[i];
    int qcd = c.current->qcd + c.source->qcd;
    if (qcd > MOST_QCD)
      pool_fail(p, FPE_ME_TOO_LARGE, "a diagram has %d powers of g_s, and the limit is %d", qcd,
                MOST_QCD);
    s->least_qcd = i == 0 || qcd < s->least_qcd ? qcd : s->least_qcd;
    survey_branch(p, s, c.current);
    survey_branch(p, s, c.source);
  }
}
