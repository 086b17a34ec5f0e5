#include "matrix_elements/process/orders.h"

#include "matrix_elements/process/skeleton.h"

#include <limits.h>
#include <stdlib.h>

enum { GLUON = 21, UNLIMITED_ORDER = 99, NO_WEIGHT = INT_MAX };

static void limit_add(pool *p, reaction *r, int order, int most) {
  if (!reaction_limit(r, order, INT_MIN, most))
    pool_fail(p, FPE_ME_TOO_LARGE, "the limit is %d constraints on orders, with the model's own",
              REACTION_MAX_LIMITS);
}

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
 * place of two of the highest. */
static int first_weight(const fpe_me_model *model, const reaction *r) {
  int levels[FPE_ME_MAX_LEGS], plain = 0, with_required = 0, kept = r->legs;
  for (int leg = 0; leg < r->legs; leg++)
    levels[leg] = particle_level(model, model->particles[r->particles[leg]].pdg);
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
static search search_for(const fpe_me_model *model, const reaction *r) {
  int lowest = INT_MAX, most = 0;
  for (const vertex *v = model->vertices; v < model->vertices + model->vertex_count; v++) {
    int level = vertex_level(model, v),
        share = vertex_order(model, v, ORDER_WEIGHTED) / (v->legs - 2);
    most = share > most ? share : most;
    lowest = level < lowest ? level : lowest;
  }
  return (search){first_weight(model, r), most * (r->legs - 2),
                  particle_level(model, GLUON) == lowest};
}

/* The least weighted order of a reaction's diagrams, if that is at most `most`. */
static int least_weight(pool *p, const fpe_me_model *model, reaction r, int most) {
  if (r.legs < 3) {
    int through = r.incoming == 2 ? model->particles[r.particles[0]].antiparticle : r.particles[0];
    return r.legs == 2 && through == r.particles[1] && r.limits->order != NO_ORDER ? 0 : NO_WEIGHT;
  }
  limit_add(p, &r, ORDER_WEIGHTED, most);
  skeleton s = skeleton_build(p, model, &r);
  int least = NO_WEIGHT;
  for (size_t i = 0; i < s.cuts.count; i++) {
    int weight = cut_count(s.cuts.items[i], r.limit_count - 1);
    least = weight < least ? weight : least;
  }
  return least;
}

static int default_weight(pool *p, const fpe_me_model *model, const reaction *r) {
  const search s = search_for(model, r);
  int strong = model_find_order(model, "QCD"), gluon_weights = 0;
  reaction stripped = *r;
  stripped.legs = 0;
  for (int leg = 0; leg < r->legs; leg++)
    if (s.strips_gluons && strong >= 0 && leg >= r->incoming &&
        model->particles[r->particles[leg]].pdg == GLUON)
      gluon_weights += model->orders[strong].weight;
    else
      stripped.particles[stripped.legs++] = r->particles[leg];

  /* A low limit keeps a model's many heavy vertices out of the search. */
  for (int most = s.first; most < s.last;
       most = 2 * most + 2 < s.last ? 2 * most + 2 : s.last - 1) {
    int least = least_weight(p, model, stripped, most - gluon_weights);
    if (least <= most - gluon_weights)
      return least + gluon_weights > s.first ? least + gluon_weights : s.first;
    if (most == s.last - 1)
      break;
  }
  return s.first > s.last ? s.first : s.last;
}

void reaction_settle_orders(pool *p, const fpe_me_model *model, reaction *r, bool is_in_chain) {
  for (int order = 0; order < model->order_count; order++)
    if (model->orders[order].most > 0 && model->orders[order].most < UNLIMITED_ORDER)
      limit_add(p, r, order, model->orders[order].most);
  if (!r->orders_given && (r->incoming == 2 || is_in_chain))
    limit_add(p, r, ORDER_WEIGHTED, default_weight(p, model, r));
}
