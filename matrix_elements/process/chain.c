#include "matrix_elements/process/chain.h"

#include <string.h>

static _Noreturn void too_large(pool *p) {
  pool_fail(
      p, FPE_ME_TOO_LARGE,
      "the process is too large: the limits are %d particles, %d constraints on orders and %d "
      "vetoes",
      FPE_ME_MAX_LEGS, REACTION_MAX_LIMITS, REACTION_MAX_VETOES);
}

/* ---- Identical particles ---- */

static bool are_alike(pool *p, const variant *a, int a_leg, const variant *b, int b_leg);

static int count_alike(pool *p, const variant *a, int a_leg, const variant *b) {
  int count = 0;
  for (int leg = b->stage->shape.incoming; leg < b->stage->shape.legs; leg++)
    count += are_alike(p, a, a_leg, b, leg);
  return count;
}

static bool have_same_constraints(const reaction *a, const reaction *b) {
  return a->limit_count == b->limit_count && a->veto_count == b->veto_count &&
         memcmp(a->limits, b->limits, sizeof a->limits) == 0 &&
         memcmp(a->routes, b->routes, sizeof a->routes) == 0 &&
         memcmp(a->vetoes, b->vetoes, sizeof a->vetoes) == 0;
}

/* Two outgoing legs are, if they are one particle that has the same products in any order. */
static bool are_alike(pool *p, const variant *a, int a_leg, const variant *b, int b_leg) {
  const variant *x = a->decays[a_leg], *y = b->decays[b_leg];
  if (a->particles[a_leg] != b->particles[b_leg])
    return false;
  if (x == y || !x || !y || x->stage->shape.legs != y->stage->shape.legs)
    return x == y;
  for (int leg = 1; leg < x->stage->shape.legs; leg++)
    if (count_alike(p, x, leg, x) != count_alike(p, x, leg, y))
      return false;
  if (!have_same_constraints(&x->stage->shape, &y->stage->shape))
    pool_fail(p, FPE_ME_UNSUPPORTED,
              "two decays with the same products must have the same orders and vetoes");
  return true;
}

/* In a stage that has decays, MadGraph tells copies apart by their polarisations only if they all
 * share one decay. */
static bool polarisation_counts(pool *p, const variant *v, int leg) {
  const reaction *r = &v->stage->shape;
  int decays = 0, copies = 0;
  for (int other = r->incoming; other < r->legs; other++) {
    decays += v->decays[other] != NULL;
    copies += v->particles[other] == v->particles[leg];
  }
  return decays == 0 ||
         (v->decays[leg] && !v->has_decay_each && count_alike(p, v, leg, v) == copies);
}

/* The outgoing legs up to this one that are identical to it. */
static int count_identical(pool *p, const variant *v, int leg) {
  int count = 1;
  for (int other = v->stage->shape.incoming; other < leg; other++) {
    if (!are_alike(p, v, leg, v, other))
      continue;
    bool is_distinct =
        polarisation_bits(v->polarisations[leg]) != polarisation_bits(v->polarisations[other]) &&
        polarisation_counts(p, v, leg);
    if (is_distinct && v->decays[leg] && !variant_shares_decays(v))
      pool_fail(p, FPE_ME_UNSUPPORTED,
                "copies of a particle that differ in polarisation can share a decay only if the "
                "copies of each other particle do too");
    count += !is_distinct;
  }
  return count;
}

/* ---- Polarisations ---- */

static void check_overlap(pool *p, const fpe_me_model *model, const variant *v) {
  for (int leg = v->stage->shape.incoming; leg < v->stage->shape.legs; leg++)
    for (int other = v->stage->shape.incoming; other < leg; other++) {
      unsigned a = polarisation_bits(v->polarisations[leg]);
      unsigned b = polarisation_bits(v->polarisations[other]);
      if (v->particles[leg] == v->particles[other] && a != b && (!a || !b || a & b))
        pool_fail(p, FPE_ME_BAD_ARGUMENT,
                  "two outgoing %s must have the same polarisation, or no helicity in common",
                  model->particles[v->particles[leg]].name);
    }
}

static void check_polarisation(pool *p, const particle *x, polarisation wanted, bool decays) {
  bool is_transverse = wanted.count == 2 && !polarisation_has(wanted, 0);
  bool is_circular = polarisation_has(wanted, 1) || polarisation_has(wanted, -1);
  if (!decays && polarisation_has(wanted, AUXILIARY))
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "%s{A} needs a decay: only a propagator has that state",
              x->name);
  if (decays && (x->spin == SPIN_VECTOR ? is_circular && !is_transverse : wanted.count > 1))
    pool_fail(p, FPE_ME_UNSUPPORTED,
              "%s%s cannot decay: as in MadGraph, only a vector's {T}, {0} and {A}, and a "
              "fermion's {L} and {R} can",
              x->name, polarisation_text(p, wanted));
}

/* ---- Joining ---- */

static void add_constraints(pool *p, reaction *whole, const reaction *own, int part) {
  if (whole->limit_count + own->limit_count > REACTION_MAX_LIMITS ||
      whole->route_count + own->route_count > REACTION_MAX_ROUTES ||
      whole->veto_count + own->veto_count > REACTION_MAX_VETOES)
    too_large(p);
  for (int i = 0; i < own->route_count; i++)
    whole->routes[whole->route_count++] =
        (route){own->routes[i].limits << whole->limit_count, part};
  for (int i = 0; i < own->limit_count; i++) {
    whole->limits[whole->limit_count] = own->limits[i];
    whole->limits[whole->limit_count++].part = part;
  }
  for (int i = 0; i < own->veto_count; i++) {
    whole->vetoes[whole->veto_count] = own->vetoes[i];
    whole->vetoes[whole->veto_count++].part = part;
  }
  whole->orders_given |= own->orders_given;
}

static void add_stage(pool *p, const fpe_me_model *model, reaction *whole, const variant *v,
                      polarisation parent) {
  const reaction *own = &v->stage->shape;
  if (whole->part_count == FPE_ME_MAX_LEGS)
    too_large(p);
  int part = whole->part_count++, first = whole->legs;
  add_constraints(p, whole, own, part);
  for (int leg = part ? 1 : 0; leg < own->legs; leg++) {
    check_polarisation(p, &model->particles[v->particles[leg]], v->polarisations[leg],
                       v->decays[leg]);
    whole->symmetry *= count_identical(p, v, leg);
    if (v->decays[leg]) {
      add_stage(p, model, whole, v->decays[leg], v->polarisations[leg]);
      continue;
    }
    if (whole->legs == FPE_ME_MAX_LEGS)
      too_large(p);
    whole->polarisations[whole->legs] = v->polarisations[leg];
    whole->particles[whole->legs++] = v->particles[leg];
  }
  whole->parts[part] =
      (reaction_part){(1U << whole->legs) - (1U << first), v->particles[0], parent};
}

reaction chain_join(pool *p, const fpe_me_model *model, const statement *s, const variant *core) {
  const reaction *own = &core->stage->shape;
  reaction whole = {.incoming = own->incoming, .square_count = own->square_count, .symmetry = 1};
  memcpy(whole.squares, own->squares, sizeof whole.squares);
  check_overlap(p, model, core);
  add_stage(p, model, &whole, core, (polarisation){0});
  /* MadGraph holds only each stage to a limit on WEIGHTED. */
  for (const order_limit *l = s->overall.limits; l < s->overall.limits + s->overall.limit_count;
       l++)
    if (l->order != ORDER_WEIGHTED) {
      reaction_limit(p, &whole, l->order, l->least, l->most);
      whole.limits[whole.limit_count - 1].part = ALL_PARTS;
    }
  return whole;
}

reaction chain_read(pool *p, const fpe_me_model *model, const char *text) {
  statement_list all = syntax_read(p, model, text);
  if (all.count > 1)
    pool_fail(p, FPE_ME_UNSUPPORTED, "there are %zu processes, and this takes one", all.count);
  variant_list variants = variants_list(p, model, all.items->core, true);
  if (variants.count > 1)
    pool_fail(p, FPE_ME_UNSUPPORTED,
              "the process has %zu subprocesses, and this takes one, such as '%s%s'",
              variants.count, variants.items->text, all.items->ending);
  return chain_join(p, model, all.items, variants.items);
}
