#include "matrix_elements/process/syntax.h"

#include "matrix_elements/process/commands.h"
#include "matrix_elements/process/orders.h"

#include <limits.h>
#include <string.h>

typedef struct parser {
  pool *pool;
  const fpe_me_model *model;
  vocabulary names;
  tokens at;
  statement *statement;
  int stage_count;
  bool has_number;
  written_orders overall;
} parser;

#define refuse(self, ...) pool_fail((self)->pool, FPE_ME_BAD_ARGUMENT, __VA_ARGS__)

void reaction_limit(pool *p, reaction *r, int order, int least, int most) {
  if (r->limit_count == REACTION_MAX_LIMITS)
    pool_fail(
        p, FPE_ME_TOO_LARGE,
        "the limit is %d constraints on orders and required propagators, with the model's own",
        REACTION_MAX_LIMITS);
  r->limits[r->limit_count++] = (order_limit){.order = order, .least = least, .most = most};
}

/* ---- Polarisations ---- */

const char *polarisation_text(pool *p, polarisation x) {
  char letters[sizeof x.helicities + 1] = "";
  for (int i = 0; i < x.count; i++)
    letters[i] = "L0RA"[x.helicities[i] == AUXILIARY ? 3 : x.helicities[i] + 1];
  return x.count ? text_format(p, "{%s}", strcmp(letters, "RL") == 0 ? "T" : letters) : "";
}

static void add_helicity(parser *p, polarisation *x, int helicity) {
  if (polarisation_has(*x, helicity) || polarisation_has(*x, AUXILIARY) ||
      (helicity == AUXILIARY && x->count))
    refuse(p, "the polarisation %.20s has a state twice, or A with another", *p->at);
  x->helicities[x->count++] = (int8_t)helicity;
}

static polarisation read_polarisation(parser *p, species_list members) {
  polarisation x = {0};
  bool needs_vector = false;
  for (const char *c = *p->at + 1; *c != '}' || !x.count; c++) {
    if (!*c || !strchr("TtLlRrAa+-01, ", *c))
      refuse(p, "%.20s is no polarisation: those are T, 0, A, L or -, and R or +, in braces",
             *p->at);
    needs_vector |= strchr("TtAa0", *c) != NULL;
    if (strchr("TtRr+1", *c))
      add_helicity(p, &x, 1);
    if (strchr("TtLl-", *c))
      add_helicity(p, &x, -1);
    if (strchr("Aa0", *c))
      add_helicity(p, &x, *c == '0' ? 0 : AUXILIARY);
    c += strchr("+-", *c) && c[1] == '1';
  }
  for (size_t i = 0; i < members.count; i++) {
    const particle *member = &p->model->particles[members.items[i]];
    if (member->spin == SPIN_SCALAR || (needs_vector && member->spin != SPIN_VECTOR))
      refuse(p, "%s cannot have the polarisation %.20s", member->name, *p->at);
  }
  p->at++;
  return x;
}

/* ---- One stage ---- */

static void read_legs(parser *p, stage *s) {
  const char *name = *p->at++;
  int copies = 1;
  if (*name >= '0' && *name <= '9' && strspn(name, "0123456789") == 1 && name[1] &&
      !vocabulary_find(&p->names, name).count)
    copies = *name++ - '0'; /* as in "2j" */
  species_list members = vocabulary_list(&p->names, name);
  polarisation wanted = **p->at == '{' ? read_polarisation(p, members) : (polarisation){0};
  if (s->shape.legs + copies > FPE_ME_MAX_LEGS)
    pool_fail(p->pool, FPE_ME_TOO_LARGE, "the process is too large: the limit is %d particles",
              FPE_ME_MAX_LEGS);
  for (; copies > 0; copies--) {
    s->members[s->shape.legs] = members;
    s->shape.polarisations[s->shape.legs++] = wanted;
  }
}

/* Whether names and bars lead to another '>'. */
static bool has_required(const parser *p) {
  tokens at = p->at;
  while ((token_is_word(*at) || token_is(*at, "|")) && !order_starts(p->model, at))
    at++;
  return token_is(*at, ">");
}

static void read_required(parser *p, stage *s) {
  reaction *r = &s->shape;
  alternatives ways = vocabulary_read(&p->names, &p->at);
  p->at++;
  for (const species_list *way = ways.items; way < ways.items + ways.count; way++) {
    for (size_t i = 0; i < way->count; i++) {
      const particle *wanted = &p->model->particles[way->items[i]];
      int limit = 0;
      while (limit < r->limit_count && r->limits[limit].required != wanted->pdg)
        limit++;
      if (limit == r->limit_count)
        reaction_limit(p->pool, r, NO_ORDER, 0, INT_MAX);
      r->limits[limit].required = wanted->pdg;
      r->routes[r->route_count].limits |= 1U << limit;
      s->required = text_format(p->pool, "%s %s", s->required, wanted->name);
    }
    bool is_last = ++r->route_count == (int)ways.count;
    s->required = text_format(p->pool, "%s %s", s->required, is_last ? ">" : "|");
  }
}

static void read_vetoes(parser *p, stage *s, veto_kind kind) {
  reaction *r = &s->shape;
  species_list members = vocabulary_list(&p->names, *p->at++);
  for (size_t i = 0; i < members.count; i++) {
    const particle *vetoed = &p->model->particles[members.items[i]];
    if (r->veto_count == REACTION_MAX_VETOES)
      pool_fail(p->pool, FPE_ME_TOO_LARGE, "the limit is %d vetoes", REACTION_MAX_VETOES);
    static const char *const marks[] = {
        [VETO_ANY] = " /", [VETO_S_CHANNEL] = " $$", [VETO_NEAR_POLE] = " $"};
    bool goes_on = r->veto_count && r->vetoes[r->veto_count - 1].kind == kind;
    s->vetoes =
        text_format(p->pool, "%s%s %s", s->vetoes, goes_on ? "" : marks[kind], vetoed->name);
    r->vetoes[r->veto_count++] = (veto){kind, vetoed->pdg, 0};
  }
}

static bool ends_statement(const char *token) {
  return !*token || token_is(token, ";");
}

/* What follows an '@'. Limits between it and the end of a chain are on the whole chain. */
static void read_number(parser *p) {
  statement *whole = p->statement;
  if (!token_is_number(*p->at++, &whole->number) || whole->number < 0)
    refuse(p, "'@' needs a process number");
  p->has_number = true;
  tokens end = p->at;
  while (order_starts(p->model, end) && (token_is(end[1], "=") || token_is(end[1], "<=")) &&
         *end[2])
    end += 3;
  while (p->stage_count > 1 && ends_statement(*end) && p->at < end)
    order_read(p->pool, p->model, &p->at, &p->overall);
}

static void read_rest(parser *p, stage *s, written_orders *orders) {
  bool is_veto = false;
  veto_kind kind = VETO_ANY;
  while (!ends_statement(*p->at) && !strchr(",)", **p->at)) {
    if (order_starts(p->model, p->at)) {
      order_read(p->pool, p->model, &p->at, orders);
    } else if (tokens_take(&p->at, "@")) {
      read_number(p);
    } else if (strchr("/$", **p->at)) {
      const char *mark = *p->at++;
      kind = *mark == '/' ? VETO_ANY : mark[1] ? VETO_S_CHANNEL : VETO_NEAR_POLE;
      is_veto = true;
      if (!token_is_word(*p->at) || order_starts(p->model, p->at))
        refuse(p, "a particle is missing after '%s'", mark);
    } else if (**p->at == '[') {
      brackets_read(p->pool, &p->at);
    } else if (!token_is_word(*p->at)) {
      refuse(p, "a '%.20s' is out of place", *p->at);
    } else if (is_veto) {
      read_vetoes(p, s, kind);
    } else {
      read_legs(p, s);
    }
  }
}

static stage *read_stage(parser *p) {
  if (++p->stage_count > 10 * FPE_ME_MAX_LEGS)
    pool_fail(p->pool, FPE_ME_TOO_LARGE, "the limit is %d decays", 10 * FPE_ME_MAX_LEGS - 1);
  stage *s = pool_take(p->pool, 1, sizeof *s);
  reaction *r = &s->shape;
  s->required = s->vetoes = "";
  r->part_count = 1;
  while (token_is_word(*p->at))
    read_legs(p, s);
  r->incoming = r->legs;
  written_orders orders = {0};
  if (tokens_take(&p->at, ">")) {
    if (has_required(p))
      read_required(p, s);
    read_rest(p, s, &orders);
  }
  if (r->incoming < 1 || r->incoming > 2 || r->legs == r->incoming || r->legs < 3)
    refuse(p, "a process needs one or two incoming particles, '>', and outgoing ones to make at "
              "least three, as in \"g g > t t~\"");
  orders_apply(p->pool, p->model, &orders, r);
  s->orders = orders_text(p->pool, p->model, &orders);
  return s;
}

/* ---- Chains and statements ---- */

static stage *read_chain(parser *p, bool takes_decays) {
  stage *s = read_stage(p);
  while (takes_decays && tokens_take(&p->at, ",") && !ends_statement(*p->at)) {
    bool is_nested = tokens_take(&p->at, "(");
    stage *decay = read_chain(p, is_nested);
    if (is_nested && !tokens_take(&p->at, ")"))
      refuse(p, "a decay chain lacks its ')'");
    if (decay->shape.incoming != 1)
      refuse(p, "a decay must have one incoming particle");
    if (decay->shape.polarisations->count)
      refuse(p, "a polarisation goes where the particle is made, and not in its decay");
    if (s->shape.square_count || decay->shape.square_count)
      pool_fail(p->pool, FPE_ME_UNSUPPORTED,
                "as in MadGraph, a decay chain cannot have squared coupling orders");
    LIST_ADD(p->pool, s->decays, decay);
  }
  return s;
}

static void limit_stages(parser *p, stage *s) {
  orders_apply(p->pool, p->model, &p->overall, &s->shape);
  for (size_t i = 0; i < s->decays.count; i++)
    limit_stages(p, s->decays.items[i]);
}

static statement read_statement(parser *p, int place) {
  statement *s = p->statement = pool_take(p->pool, 1, sizeof *s);
  s->number = place;
  p->stage_count = 0;
  p->has_number = false;
  p->overall = (written_orders){0};
  s->core = read_chain(p, true);
  if (tokens_take(&p->at, "@"))
    read_number(p);
  limit_stages(p, s->core);
  orders_apply(p->pool, p->model, &p->overall, &s->overall);
  if (s->overall.square_count)
    refuse(p, "the orders of a whole decay chain cannot be squared");
  s->ending = p->has_number ? text_format(p->pool, " @%d%s", s->number,
                                          orders_text(p->pool, p->model, &p->overall))
                            : "";
  return *s;
}

statement_list syntax_read(pool *scratch, const fpe_me_model *model, const char *text) {
  parser p = {scratch, model, {.pool = scratch, .model = model}, .at = tokens_read(scratch, text)};
  for (tokens at = p.at; **at; at++)
    if (token_is(*at, "import") && (at == p.at || token_is(at[-1], ";")))
      p.names.earlier_model = "sm"; /* with which MadGraph starts */
  commands said = {0};
  statement_list all = {0};
  while (**p.at || all.count == 0) {
    if (tokens_take(&p.at, "define")) {
      vocabulary_define(&p.names, &p.at);
    } else if (token_is_command(*p.at)) {
      const bool imports = token_is(*p.at, "import");
      commands_read(scratch, &said, &p.at);
      if (imports) {
        vocabulary_import(&p.names, said.model);
        all.count = 0; /* as in MadGraph */
      }
    } else if (!token_is(*p.at, ";")) {
      commands_check(scratch, &said, model);
      if (tokens_take(&p.at, "generate") && all.count)
        refuse(&p, "'generate' comes only once: go on with 'add process'");
      if (tokens_take(&p.at, "add") && !tokens_take(&p.at, "process"))
        pool_fail(scratch, FPE_ME_UNSUPPORTED, "'add %.20s' is not supported", *p.at);
      LIST_ADD(scratch, all, read_statement(&p, (int)all.count + 1));
    }
    if (**p.at && !tokens_take(&p.at, ";"))
      refuse(&p, "the process cannot go on with '%.20s'", *p.at);
  }
  commands_check(scratch, &said, model);
  return all;
}
