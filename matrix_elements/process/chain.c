#include "matrix_elements/process/chain.h"

#include "matrix_elements/process/orders.h"

#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n\v\f"

/* A process as it is written, and the decay of each of its legs, or NULL. */
typedef struct stage {
  reaction reaction;
  const struct stage *decays[FPE_ME_MAX_LEGS];
} stage;

typedef struct reader {
  pool *pool;
  const fpe_me_model *model;
  const char *at;
  int stage_count;
} reader;

static _Noreturn void too_large(pool *p) {
  pool_fail(
      p, FPE_ME_TOO_LARGE,
      "the process is too large: the limits are %d particles, %d constraints on orders and %d "
      "vetoes",
      FPE_ME_MAX_LEGS, REACTION_MAX_LIMITS, REACTION_MAX_VETOES);
}

/* ---- Reading ---- */

static bool take(reader *r, char mark) {
  r->at += strspn(r->at, SPACE);
  bool is_there = *r->at == mark;
  r->at += is_there;
  return is_there;
}

static stage *read_process(reader *r, bool is_decay) {
  if (++r->stage_count > FPE_ME_MAX_LEGS)
    too_large(r->pool);
  size_t length = strcspn(r->at, ",()");
  char *text = memcpy(pool_take(r->pool, length + 1, 1), r->at, length);
  r->at += length;
  stage *s = pool_take(r->pool, 1, sizeof *s);
  fpe_me_error cause;
  fpe_me_code code = reaction_parse(r->model, text, &s->reaction, &cause);
  if (code)
    pool_fail(r->pool, code, "%s", cause.message);
  if (is_decay && s->reaction.incoming != 1)
    pool_fail(r->pool, FPE_ME_BAD_ARGUMENT, "the decay '%s' must have one incoming particle",
              text + strspn(text, SPACE));
  const char *number = strchr(text, '@');
  if (is_decay && number && strpbrk(number, "=>"))
    pool_fail(r->pool, FPE_ME_UNSUPPORTED,
              "orders for a whole decay chain (after '@') are not supported");
  reaction_settle_orders(r->pool, r->model, &s->reaction, is_decay);
  return s;
}

/* A particle's one decay serves all its copies. Several go to its copies in turn. */
static void assign_decays(const reader *r, stage *s, stage *const *decays, int count) {
  for (int i = 0; i < count; i++) {
    int parent = decays[i]->reaction.particles[0], before = 0, alike = 0, copies = 0;
    for (int k = 0; k < count; k++) {
      alike += decays[k]->reaction.particles[0] == parent;
      before += decays[k]->reaction.particles[0] == parent && k < i;
    }
    for (int leg = s->reaction.incoming; leg < s->reaction.legs; leg++)
      if (s->reaction.particles[leg] == parent && (copies++ == before || alike == 1))
        s->decays[leg] = decays[i];
    const char *name = r->model->particles[parent].name;
    if (copies == 0)
      pool_fail(r->pool, FPE_ME_BAD_ARGUMENT,
                "there is no outgoing %s to decay: a decay of a decay's product goes with it in "
                "parentheses",
                name);
    if (alike != 1 && alike != copies)
      pool_fail(
          r->pool, FPE_ME_UNSUPPORTED,
          "%d decays of %s for %d of them make several subprocesses: give one, or one for each",
          alike, name, copies);
  }
}

static stage *read_chain(reader *r, bool is_decay) {
  stage *s = read_process(r, is_decay), *decays[FPE_ME_MAX_LEGS];
  int count = 0;
  while (take(r, ',')) {
    bool is_nested = take(r, '(');
    stage *decay = is_nested ? read_chain(r, true) : read_process(r, true);
    decays[count++] = decay;
    if (is_nested && !take(r, ')'))
      pool_fail(r->pool, FPE_ME_BAD_ARGUMENT, "a decay chain lacks its ')'");
  }
  assign_decays(r, s, decays, count);
  return s;
}

/* ---- Identical particles ---- */

static bool are_alike(pool *p, const stage *a, int a_leg, const stage *b, int b_leg);

static int count_alike(pool *p, const stage *a, int a_leg, const stage *b, int b_end) {
  int count = 0;
  for (int leg = b->reaction.incoming; leg < b_end; leg++)
    count += are_alike(p, a, a_leg, b, leg);
  return count;
}

static bool have_same_constraints(const reaction *a, const reaction *b) {
  return a->limit_count == b->limit_count && a->veto_count == b->veto_count &&
         memcmp(a->limits, b->limits, sizeof a->limits) == 0 &&
         memcmp(a->vetoes, b->vetoes, sizeof a->vetoes) == 0;
}

/* Two outgoing legs are, if they are one particle that has the same products in any order. */
static bool are_alike(pool *p, const stage *a, int a_leg, const stage *b, int b_leg) {
  const stage *x = a->decays[a_leg], *y = b->decays[b_leg];
  if (a->reaction.particles[a_leg] != b->reaction.particles[b_leg])
    return false;
  if (x == y || !x || !y || x->reaction.legs != y->reaction.legs)
    return x == y;
  for (int leg = 1; leg < x->reaction.legs; leg++)
    if (count_alike(p, x, leg, x, x->reaction.legs) != count_alike(p, x, leg, y, y->reaction.legs))
      return false;
  if (!have_same_constraints(&x->reaction, &y->reaction))
    pool_fail(p, FPE_ME_UNSUPPORTED,
              "two decays with the same products must have the same orders and vetoes");
  return true;
}

/* ---- Joining ---- */

static void add_constraints(pool *p, reaction *whole, const reaction *own, int part) {
  if (whole->limit_count + own->limit_count > REACTION_MAX_LIMITS ||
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

static void add_stage(pool *p, reaction *whole, const stage *s) {
  const reaction *own = &s->reaction;
  if (whole->part_count == FPE_ME_MAX_LEGS)
    too_large(p);
  int part = whole->part_count++, first = whole->legs;
  add_constraints(p, whole, own, part);
  for (int leg = part ? 1 : 0; leg < own->legs; leg++) {
    if (leg >= own->incoming)
      whole->symmetry *= 1 + count_alike(p, s, leg, s, leg);
    if (s->decays[leg])
      add_stage(p, whole, s->decays[leg]);
    else if (whole->legs == FPE_ME_MAX_LEGS)
      too_large(p);
    else
      whole->particles[whole->legs++] = own->particles[leg];
  }
  whole->parts[part] = (reaction_part){(1U << whole->legs) - (1U << first), own->particles[0], {0}};
}

reaction chain_read(pool *p, const fpe_me_model *model, const char *text) {
  if (strnlen(text, REACTION_MAX_TEXT + 1) > REACTION_MAX_TEXT)
    pool_fail(p, FPE_ME_TOO_LARGE, "the process is longer than %d characters", REACTION_MAX_TEXT);
  reader r = {p, model, text, 0};
  const stage *core = read_chain(&r, false);
  if (take(&r, '@'))
    r.at += strspn(r.at, SPACE "0123456789");
  if (*r.at)
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "a decay chain cannot go on with '%.20s'", r.at);
  reaction whole = {.incoming = core->reaction.incoming, .symmetry = 1};
  add_stage(p, &whole, core);
  return whole;
}
