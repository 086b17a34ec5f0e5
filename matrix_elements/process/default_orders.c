#include "matrix_elements/process/default_orders.h"

#include "matrix_elements/process/skeleton.h"

#include <limits.h>
#include <stdlib.h>

enum { GLUON = 21, UNLIMITED_ORDER = 99, NO_WEIGHT = INT_MAX };

/* The weight of a vertex's heaviest order. */
static int vertex_level(const fpe_me_model *model, const vertex *v) {
  int level = 0;
  for (int i = 0; i < v->order_count; i++)
    if (model->orders[v->orders[i].order].weight > level)
      level = model->orders[v->orders[i].order].weight;
  return level;
}

/* Where MadGraph's search for the weighted order starts and ends. */
typedef struct search {
  int first, last;
  bool strips_gluons; /* outgoing ones, which are each taken to cost one power of QCD */
} search;

/* The level of a particle's lightest vertex, or 0 if it has none. */
static int particle_level(const fpe_me_model *model, int pdg) {
  int least = INT_MAX;
  for (const vertex *v = model->vertices; v < model->vertices + model->vertex_count; v++)
    for (int i = 0; i < v->legs; i++)
      if (model->particles[model->particles[v->particles[i]].antiparticle].pdg == pdg &&
          vertex_level(model, v) < least)
        least = vertex_level(model, v);
  return least == INT_MAX ? 0 : least;
}

static int compare_levels(const void *a, const void *b) {
  return *(const int *)a - *(const int *)b;
}

/* The sum of the legs' levels but the lowest two. Each required propagator may put its level in
 * place of two of the highest. A multiparticle has its members' lowest. */
static int first_weight(const fpe_me_model *model, const stage *s) {
  const reaction *r = &s->shape;
  int levels[FPE_ME_MAX_LEGS], plain = 0, with_required = 0, kept = r->legs;
  for (int leg = 0; leg < r->legs; leg++) {
    levels[leg] = 0;
    for (size_t i = 0; i < s->members[leg].count; i++) {
      int level = particle_level(model, model->particles[s->members[leg].items[i]].pdg);
      levels[leg] = level && (level < levels[leg] || !levels[leg]) ? level : levels[leg];
    }
  }
  qsort(levels, (size_t)r->legs, sizeof *levels, compare_levels);
  for (const route *way = r->routes; way < r->routes + r->route_count; way++) {
    int sum = 0;
    for (uint32_t rest = way->limits; rest; rest &= rest - 1)
      sum += 2 * particle_level(model, r->limits[__builtin_ctz(rest)].required);
    if (way == r->routes || sum < with_required) {
      with_required = sum;
      kept = r->legs - 2 * __builtin_popcount(way->limits);
    }
  }
  for (int leg = 2; leg < r->legs; leg++) {
    plain += levels[leg];
    with_required += leg < kept ? levels[leg] : 0;
  }
  return plain > with_required ? plain : with_required;
}

/* It ends where each leg after two has the most weight that any vertex gives it. */
static search search_for(const fpe_me_model *model, const stage *s) {
  int lowest = INT_MAX, most = 0;
  for (const vertex *v = model->vertices; v < model->vertices + model->vertex_count; v++) {
    int level = vertex_level(model, v),
        share = vertex_order(model, v, ORDER_WEIGHTED) / (v->legs - 2);
    most = share > most ? share : most;
    lowest = level < lowest ? level : lowest;
  }
  return (search){first_weight(model, s), most * (s->shape.legs - 2),
                  particle_level(model, GLUON) == lowest};
}

typedef struct probe {
  const fpe_me_model *model;
  const reaction *reaction;
  int least;
} probe;

static void probe_run(pool *p, void *argument) {
  probe *self = argument;
  skeleton s = skeleton_build(p, self->model, self->reaction, BALANCE_LEGS);
  int last = self->reaction->limit_count - 1;
  for (size_t i = 0; i < s.cuts.count; i++) {
    int count = last < 0 ? 0 : cut_count(s.cuts.items[i], last);
    self->least = count < self->least ? count : self->least;
  }
}

/* The least that any diagram counts for the last limit, or NO_WEIGHT if there is none. */
static int least_count(pool *p, const fpe_me_model *model, const reaction *r) {
  probe result = {model, r, NO_WEIGHT};
  fpe_me_error cause;
  fpe_me_code code = pool_run(probe_run, &result, &cause);
  if (code)
    pool_fail(p, code, "%s", cause.message);
  return result.least;
}

bool reaction_has_diagrams(pool *p, const fpe_me_model *model, const reaction *r) {
  return least_count(p, model, r) != NO_WEIGHT;
}

/* The least weighted order of a variant's diagrams if that is at most `most`, or else more. */
static int least_weight(pool *p, const fpe_me_model *model, const search *s, const variant *v,
                        int most) {
  reaction r = variant_reaction(v);
  int strong = model_find_order(model, "QCD"), gluon_weights = 0;
  r.legs = 0;
  for (int leg = 0; leg < v->stage->shape.legs; leg++)
    if (s->strips_gluons && strong >= 0 && leg >= r.incoming &&
        model->particles[v->particles[leg]].pdg == GLUON)
      gluon_weights += model->orders[strong].weight;
    else
      r.particles[r.legs++] = v->particles[leg];
  if (r.legs < 3) {
    int through = r.incoming == 2 ? model->particles[r.particles[0]].antiparticle : r.particles[0];
    return r.legs == 2 && through == r.particles[1] && !r.route_count ? gluon_weights : NO_WEIGHT;
  }
  reaction_limit(p, &r, ORDER_WEIGHTED, INT_MIN, most - gluon_weights);
  int least = least_count(p, model, &r);
  return least == NO_WEIGHT ? least : least + gluon_weights;
}

static int default_weight(pool *p, const fpe_me_model *model, const stage *written,
                          variant_list variants) {
  const search s = search_for(model, written);
  /* A low limit keeps a model's many heavy vertices out of the search. */
  for (int most = s.first; most < s.last;
       most = 2 * most + 2 < s.last ? 2 * most + 2 : s.last - 1) {
    int least = most + 1;
    for (size_t i = 0; i < variants.count && least > s.first; i++) {
      int weight = least_weight(p, model, &s, &variants.items[i], least - 1);
      least = weight < least ? weight : least;
    }
    if (least <= most)
      return least > s.first ? least : s.first;
    if (most == s.last - 1)
      break;
  }
  return s.first > s.last ? s.first : s.last;
}

void stage_settle_orders(pool *p, const fpe_me_model *model, stage *s, variant_list variants,
                         bool is_in_chain) {
  reaction *r = &s->shape;
  for (int order = 0; order < model->order_count; order++)
    if (model->orders[order].most > 0 && model->orders[order].most < UNLIMITED_ORDER)
      reaction_limit(p, r, order, INT_MIN, model->orders[order].most);
  if (r->orders_given || (r->incoming == 1 && !is_in_chain))
    return;
  int weight = default_weight(p, model, s, variants);
  reaction_limit(p, r, ORDER_WEIGHTED, INT_MIN, weight);
  s->orders = text_format(p, " WEIGHTED<=%d", weight);
}
