/* The search for the cheapest plan: first among the methods, and then among the balances. */
#include "matrix_elements/plan/strategy.h"

#include "matrix_elements/process/chain.h"

#include <float.h>

/* Past both, there are too many diagrams for that to win. */
enum { MOST_LEGS_TO_FINISH_DIAGRAMS = 6, MOST_OPERATIONS_TO_FINISH_DIAGRAMS = 4000 };

/* A plan that takes far more memory to make than the first is not the cheaper one. All the others
 * together get about a second's worth. */
enum { MOST_GROWTH = 4, SPARE_BYTES = 2 << 20, MOST_SEARCH_BYTES = 256 << 20 };

typedef struct search {
  const fpe_me_model *model;
  const char *text;
  const fpe_me_options *options;
  reaction reaction;
  const particle *legs[FPE_ME_MAX_LEGS];
  plan *best;
  strategy winner;
  size_t first_bytes, bytes_left; /* for planning */
} search;

static void text_read(pool *p, void *argument) {
  search *s = argument;
  s->reaction = chain_read(p, s->model, s->text);
  for (int leg = 0; leg < s->reaction.legs; leg++)
    s->legs[leg] = &s->model->particles[s->reaction.particles[leg]];
}

/* Roughly its time, in flops. A product that adds to the one before it is cheaper to start. Scaling
 * waits for memory, and not for arithmetic. */
static double plan_cost(const plan *p) {
  const double cost_of_operation = 48, cost_of_scaled_slot = 4;
  double cost = p->info.flops;
  for (const operation *op = p->operations; op != p->operations + p->operation_count; op++) {
    cost += op->accumulate && op->a_count == 1 ? cost_of_operation / 3 : cost_of_operation;
    if (op->kernel >= KERNEL_SCALE_SCALAR && op->kernel <= KERNEL_COMPLEX_SCALE_VECTOR)
      cost +=
          cost_of_scaled_slot * kernel_traits_of(op->kernel)->out_slots * op->a_count * op->b_count;
  }
  return cost;
}

/* Plans in another way, and keeps the cheaper plan. One that fails only drops out. Returns its
 * cost. */
static double challenge(search *s, strategy how) {
  if (s->bytes_left < s->first_bytes)
    return DBL_MAX;
  const size_t share = MOST_GROWTH * s->first_bytes + SPARE_BYTES;
  how.most_bytes = share < s->bytes_left ? share : s->bytes_left;
  fpe_me_options options = *s->options;
  if (how.balance != BALANCE_LEGS)
    options.numbering = s->best->info.numbering;
  plan *other;
  plan_build(s->model, &s->reaction, &options, how, &other, NULL);
  s->bytes_left -= other ? other->planning_bytes : how.most_bytes;
  const double cost = other ? plan_cost(other) : DBL_MAX;
  if (cost < plan_cost(s->best)) {
    plan *beaten = s->best;
    s->best = other;
    s->winner = how;
    other = beaten;
  }
  plan_destroy(other);
  return cost;
}

static bool has_massive_propagator(const plan *p) {
  for (const operation *op = p->operations; op != p->operations + p->operation_count; op++)
    if ((op->kernel == KERNEL_REAL_DENOMINATOR || op->kernel == KERNEL_COMPLEX_DENOMINATOR) &&
        p->constants[op->c] > 0)
      return true;
  return false;
}

static bool has_massless_fermion(const search *s) {
  for (int leg = 0; leg < s->reaction.legs; leg++)
    if (s->legs[leg]->spin == SPIN_FERMION && s->legs[leg]->mass == 0)
      return true;
  return false;
}

/* Without a massive propagator there is little to take out, and seldom a lack of parity. With
 * gauge cancellations, taking it out costs two digits at 10 TeV. */
static void methods_try(search *s) {
  const bool may_split = !s->best->has_gauge_cancellations;
  const bool has_poles = may_split && has_massive_propagator(s->best);
  const bool suits[METHOD_COUNT] = {
      [SUM_BETWEEN_POLES] = has_poles,
      [FINISH_DIAGRAMS] =
          s->reaction.legs <= MOST_LEGS_TO_FINISH_DIAGRAMS ||
          (may_split && s->best->operation_count <= MOST_OPERATIONS_TO_FINISH_DIAGRAMS)};
  for (method how = SUM_CURRENTS + 1; how < METHOD_COUNT; how++) {
    const double cost = suits[how] ? challenge(s, (strategy){.method = how}) : DBL_MAX;
    /* Reflecting saves half at most. */
    if (has_poles && has_massless_fermion(s) && cost < 2 * plan_cost(s->best))
      challenge(s, (strategy){.method = how, .reflects = true});
  }
}

/* Summed currents gain most from a balance, and so always get another chance. */
static void balances_try(search *s) {
  const strategy first = s->winner;
  for (balance how = BALANCE_LEGS; how < BALANCE_COUNT; how++) {
    if (!balance_is_other(how, s->legs, s->reaction.legs))
      continue;
    challenge(s, (strategy){.balance = how});
    if (first.method != SUM_CURRENTS && !s->best->has_gauge_cancellations)
      challenge(s, (strategy){how, first.method, .reflects = first.reflects});
  }
}

fpe_me_code plan_create(const fpe_me_model *model, const char *text, const fpe_me_options *options,
                        plan **out, fpe_me_error *error) {
  search s = {model, text, .options = options, .bytes_left = MOST_SEARCH_BYTES};
  fpe_me_code code = pool_run(text_read, &s, error);
  if (code == FPE_ME_OK)
    code = plan_build(model, &s.reaction, options, (strategy){0}, &s.best, error);
  if (code == FPE_ME_OK) {
    s.first_bytes = s.best->planning_bytes;
    methods_try(&s);
    balances_try(&s);
  }
  *out = s.best;
  return code;
}
