#include "matrix_elements/process/variants.h"

#include "matrix_elements/process/charges.h"
#include "matrix_elements/process/default_orders.h"

#include <string.h>

enum { MAX_SIDES = 1000000, MAX_CANDIDATES = 5 * MAX_SUBPROCESSES };

typedef struct expander {
  pool *pool;
  const fpe_me_model *model;
  bool trusts_single;
  const uint32_t *charges; /* once they are needed */
} expander;

void variants_fail_too_many(pool *p) {
  pool_fail(p, FPE_ME_TOO_LARGE, "the process is too large: the limit is %d subprocesses",
            MAX_SUBPROCESSES);
}

static bool is_new(pool *p, map *seen, uint64_t key) {
  if (map_get(seen, key) != MAP_ABSENT)
    return false;
  map_put(p, seen, key, 0);
  return true;
}

reaction variant_reaction(const variant *v) {
  reaction r = v->stage->shape;
  memcpy(r.particles, v->particles, sizeof r.particles);
  memcpy(r.polarisations, v->polarisations, sizeof r.polarisations);
  return r;
}

/* ---- One stage ---- */

/* A massless vector has no longitudinal state. False if that leaves it none. */
static bool fit_polarisation(const particle *p, polarisation written, polarisation *out) {
  *out = (polarisation){0};
  for (int i = 0; i < written.count; i++)
    if (p->mass > 0 || written.helicities[i] == 1 || written.helicities[i] == -1)
      out->helicities[out->count++] = written.helicities[i];
  return out->count || !written.count;
}

static uint64_t leg_key(int species, polarisation x) {
  return hash_mix((uint64_t)species << 4 | polarisation_bits(x));
}

/* A choice of the incoming particles, or of the outgoing ones. */
typedef struct side {
  int16_t particles[FPE_ME_MAX_LEGS];
  uint64_t key; /* the same for any order of them */
  uint32_t charge;
  bool has_mirror;
} side;

typedef LIST(side) side_list;

/* Of those that differ only in their order, the first stands for all, unless `keeps_order`. */
static side_list extend_sides(const expander *e, const stage *s, side_list shorter, int leg,
                              bool keeps_order) {
  side_list longer = {0};
  map indices = {0};
  for (size_t i = 0; i < shorter.count; i++)
    for (size_t k = 0; k < s->members[leg].count; k++) {
      side x = shorter.items[i];
      int species = x.particles[leg] = (int16_t)s->members[leg].items[k];
      polarisation fitted;
      if (!fit_polarisation(&e->model->particles[species], s->shape.polarisations[leg], &fitted))
        continue;
      x.key += leg_key(species, fitted);
      x.charge = e->charges ? (x.charge + e->charges[species]) % CHARGE_MODULUS : 0;
      int32_t known = keeps_order || !longer.items ? MAP_ABSENT : map_get(&indices, x.key);
      if (known != MAP_ABSENT) {
        longer.items[known].has_mirror = true;
        continue;
      }
      if (longer.count == MAX_SIDES)
        variants_fail_too_many(e->pool);
      map_put(e->pool, &indices, x.key, (int32_t)longer.count);
      LIST_ADD(e->pool, longer, x);
    }
  return longer;
}

static side_list list_sides(const expander *e, const stage *s, int first, int end,
                            bool keeps_order) {
  side_list sides = {0};
  LIST_ADD(e->pool, sides, (side){{0}, 0, 0, false});
  for (int leg = first; leg < end; leg++)
    sides = extend_sides(e, s, sides, leg, keeps_order);
  return sides;
}

static variant variant_of(const expander *e, const stage *s, const side *in, const side *out) {
  variant v = {.stage = s, .has_mirror = in->has_mirror};
  for (int leg = 0; leg < s->shape.legs; leg++) {
    v.particles[leg] = (leg < s->shape.incoming ? in : out)->particles[leg];
    fit_polarisation(&e->model->particles[v.particles[leg]], s->shape.polarisations[leg],
                     &v.polarisations[leg]);
  }
  return v;
}

/* The choices of particles that conserve all charges. */
static variant_list list_candidates(const expander *e, const stage *s) {
  const reaction *r = &s->shape;
  bool beams_differ = e->model->polarisation[0] != e->model->polarisation[1];
  side_list ins = list_sides(e, s, 0, r->incoming, beams_differ);
  side_list outs = list_sides(e, s, r->incoming, r->legs, false);

  /* For each charge, a chain of the outgoing sides that have it. */
  map firsts = {0};
  int32_t *next = pool_take(e->pool, outs.count, sizeof *next);
  for (size_t k = outs.count; k-- > 0;) {
    next[k] = map_get(&firsts, outs.items[k].charge);
    map_put(e->pool, &firsts, outs.items[k].charge, (int32_t)k);
  }
  variant_list all = {0};
  for (size_t i = 0; i < ins.count; i++)
    for (int32_t k = map_get(&firsts, ins.items[i].charge); k != MAP_ABSENT; k = next[k]) {
      if (all.count == MAX_CANDIDATES)
        variants_fail_too_many(e->pool);
      LIST_ADD(e->pool, all, variant_of(e, s, &ins.items[i], &outs.items[k]));
    }
  return all;
}

static variant_list list_own_variants(expander *e, stage *s, bool is_decay) {
  bool is_single = true;
  for (int leg = 0; leg < s->shape.legs; leg++)
    is_single &= s->members[leg].count == 1;
  if (!is_single && !e->charges)
    e->charges = charges_find(e->pool, e->model);
  variant_list all = list_candidates(e, s);
  if (is_single && all.count == 0 && !e->charges)
    pool_fail(e->pool, FPE_ME_BAD_ARGUMENT, "a massless vector has no polarisation {0} or {A}");
  stage_settle_orders(e->pool, e->model, s, all, is_decay);

  size_t kept = 0;
  for (size_t i = 0; i < all.count; i++) {
    reaction r = variant_reaction(&all.items[i]);
    if ((is_single && e->trusts_single) || reaction_has_diagrams(e->pool, e->model, &r))
      all.items[kept++] = all.items[i];
    if (kept > MAX_SUBPROCESSES)
      variants_fail_too_many(e->pool);
  }
  all.count = kept;
  if (kept == 0)
    pool_fail(e->pool, FPE_ME_BAD_ARGUMENT, "%s has no tree-level diagrams%s",
              is_decay ? "a decay" : "the process",
              s->shape.orders_given ? " at these coupling orders" : "");
  return all;
}

/* ---- Text ---- */

bool variant_shares_decays(const variant *v) {
  for (int leg = 0; leg < v->stage->shape.legs; leg++)
    for (int other = 0; other < leg; other++)
      if (v->decays[other] && v->particles[other] == v->particles[leg] &&
          v->decays[other] != v->decays[leg])
        return false;
  return !v->has_decay_each;
}

static const char *spell(const expander *e, const variant *v) {
  pool *p = e->pool;
  const stage *s = v->stage;
  const char *own = "", *decays = "";
  for (int leg = 0; leg < s->shape.legs; leg++) {
    bool is_last_incoming = leg + 1 == s->shape.incoming, is_written = false;
    own = text_format(p, "%s %s%s%s%s", own, e->model->particles[v->particles[leg]].name,
                      polarisation_text(p, v->polarisations[leg]), is_last_incoming ? " >" : "",
                      is_last_incoming ? s->required : "");
    for (int other = 0; other < leg; other++)
      is_written |= v->decays[other] == v->decays[leg];
    if (v->decays[leg] && !(is_written && variant_shares_decays(v)))
      decays = text_format(p, strchr(v->decays[leg]->text, ',') ? "%s, (%s)" : "%s, %s", decays,
                           v->decays[leg]->text);
  }
  return text_format(p, "%s%s%s%s", own + 1, s->vetoes, s->orders, decays);
}

/* ---- Decays ---- */

/* The variants of each of a stage's decays, and the choices that are made among them. */
typedef struct chooser {
  const expander *expander;
  const variant_list *decays;
  size_t decay_count;
  int written[FPE_ME_MAX_LEGS]; /* the decay that each leg takes: an index, ANY_DECAY or NO_DECAY */
  map seen;
  variant_list made;
} chooser;

enum { ANY_DECAY = -1, NO_DECAY = -2 };

static bool can_decay(const variant_list *decays, int parent) {
  for (size_t i = 0; i < decays->count; i++)
    if (decays->items[i].particles[0] == parent)
      return true;
  return false;
}

/* As many decays as there are legs to decay go to those in turn. If they do not fit so, and each is
 * of one subprocess, each goes to the next copy of its particle. */
static bool give_each_a_decay(chooser *c, const variant *v, const int *legs, size_t count) {
  bool in_turn = count == c->decay_count, are_single = in_turn;
  for (size_t i = 0; i < count && count == c->decay_count; i++) {
    in_turn &= can_decay(&c->decays[i], v->particles[legs[i]]);
    are_single &= c->decays[i].count == 1;
  }
  bool is_taken[FPE_ME_MAX_LEGS] = {false};
  for (size_t i = 0; i < count && (in_turn || are_single); i++) {
    size_t k = 0;
    while (k < count && (is_taken[k] || !can_decay(&c->decays[k], v->particles[legs[i]])))
      k++;
    if (k == count)
      return false;
    is_taken[k] = true;
    c->written[legs[i]] = (int)k;
  }
  return in_turn || are_single;
}

static uint64_t decay_key(const variant *v, int leg) {
  uint64_t key = leg_key(v->particles[leg], v->polarisations[leg]);
  for (const char *c = v->decays[leg]->text; *c; c++)
    key = hash_mix(key + (uint8_t)*c);
  return key;
}

/* Choices that differ only in which copy of a particle has which decay are one. */
static void choose_decays(chooser *c, variant *v, int leg, uint64_t key) {
  pool *p = c->expander->pool;
  if (!is_new(p, &c->seen, key + (uint64_t)leg))
    return;
  if (leg == v->stage->shape.legs) {
    if (c->made.count == MAX_SUBPROCESSES)
      variants_fail_too_many(p);
    v->text = spell(c->expander, v);
    LIST_ADD(p, c->made, *v);
    return;
  }
  if (c->written[leg] == NO_DECAY)
    choose_decays(c, v, leg + 1, key);
  for (size_t i = 0; i < c->decay_count; i++)
    for (size_t k = 0; k < c->decays[i].count; k++)
      if ((c->written[leg] == ANY_DECAY || c->written[leg] == (int)i) &&
          c->decays[i].items[k].particles[0] == v->particles[leg]) {
        v->decays[leg] = &c->decays[i].items[k];
        choose_decays(c, v, leg + 1, key + decay_key(v, leg));
      }
}

static void add_decays(chooser *c, variant v, bool *is_used) {
  int legs[FPE_ME_MAX_LEGS];
  size_t count = 0;
  for (int leg = 0; leg < v.stage->shape.legs; leg++) {
    bool decays = false;
    for (size_t i = 0; i < c->decay_count && leg >= v.stage->shape.incoming; i++)
      if (can_decay(&c->decays[i], v.particles[leg]))
        decays = is_used[i] = true;
    c->written[leg] = NO_DECAY;
    if (decays)
      legs[count++] = leg;
  }
  v.has_decay_each = give_each_a_decay(c, &v, legs, count);
  for (size_t i = 0; i < count && !v.has_decay_each; i++)
    c->written[legs[i]] = ANY_DECAY;
  c->seen = (map){0};
  choose_decays(c, &v, 0, 0);
}

static variant_list expand(expander *e, stage *s, bool is_decay) {
  variant_list *decays = pool_take(e->pool, s->decays.count, sizeof *decays);
  bool *is_used = pool_take(e->pool, s->decays.count, sizeof *is_used);
  variant_list own = list_own_variants(e, s, is_decay);
  for (size_t i = 0; i < s->decays.count; i++)
    decays[i] = expand(e, s->decays.items[i], true);
  chooser c = {.expander = e, .decays = decays, .decay_count = s->decays.count};
  for (size_t i = 0; i < own.count; i++)
    add_decays(&c, own.items[i], is_used);
  for (size_t i = 0; i < s->decays.count; i++)
    if (!is_used[i])
      pool_fail(e->pool, FPE_ME_BAD_ARGUMENT,
                "there is no outgoing %s to decay: a decay of a decay's product goes with it in "
                "parentheses",
                e->model->particles[decays[i].items->particles[0]].name);
  return c.made;
}

variant_list variants_list(pool *p, const fpe_me_model *model, stage *core, bool trusts_single) {
  return expand(&(expander){p, model, trusts_single, NULL}, core, false);
}
