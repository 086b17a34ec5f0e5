#include "matrix_elements/process/skeleton.h"

#include <limits.h>
#include <string.h>

typedef rule *rule_pointer;
typedef branch *branch_pointer;
typedef LIST(branch_pointer) branch_list;

typedef struct builder {
  pool *pool;
  skeleton *skeleton;
  const reaction *reaction;
  map rule_lists; /* by the first two inputs: an index into `rules` */
  LIST(rule_pointer) rules;
  int rule_count;
  int most[REACTION_MAX_LIMITS]; /* what no branch may exceed */
  unsigned *ranks;               /* [set of legs] */
  branch_list *currents;         /* [set of legs] */
} builder;

static uint64_t pair_key(int first, int second) {
  return (uint64_t)first * MODEL_MAX_PARTICLES + (uint64_t)second;
}

static void add_rule(builder *b, rule r) {
  uint64_t key = pair_key(r.inputs[0], r.inputs[1]);
  if (!b->rules.items || map_get(&b->rule_lists, key) == MAP_ABSENT) {
    map_put(b->pool, &b->rule_lists, key, (int32_t)b->rules.count);
    LIST_ADD(b->pool, b->rules, NULL);
  }
  rule **first = &b->rules.items[map_get(&b->rule_lists, key)];
  r.id = b->rule_count++;
  r.next = *first;
  *first = pool_copy(b->pool, &r, 1, sizeof r);
}

static bool is_within(const builder *b, const tally *t) {
  for (int i = 0; i < b->reaction->limit_count; i++)
    if (t->counts[i] > b->most[i])
      return false;
  return true;
}

/* A vertex is already summed over its identical legs, so only the first of them has a rule. */
static void add_rules(builder *b, const vertex *v) {
  const fpe_me_model *model = b->skeleton->model;
  rule r = {.vertex = v};
  for (int i = 0; i < b->reaction->limit_count; i++)
    r.tally.counts[i] = (int16_t)vertex_order(model, v, b->reaction->limits[i].order);
  if (b->reaction->part_count == 1 && !is_within(b, &r.tally))
    return;
  for (r.leg = 0; r.leg < v->legs; r.leg++) {
    int first = 0;
    while (v->particles[first] != v->particles[r.leg])
      first++;
    r.result = model->particles[v->particles[r.leg]].antiparticle;
    for (int i = 0; i < v->legs - 1; i++)
      r.inputs[i] = v->particles[rule_leg(&r, i)];
    if (first == r.leg)
      add_rule(b, r);
  }
}

/* Where a vertex has a negative power, only a whole diagram can be over the limit. */
static void add_all_rules(builder *b) {
  const fpe_me_model *model = b->skeleton->model;
  for (int i = 0; i < b->reaction->limit_count; i++) {
    b->most[i] = b->reaction->limits[i].most;
    for (int k = 0; k < model->vertex_count; k++)
      if (vertex_order(model, &model->vertices[k], b->reaction->limits[i].order) < 0)
        b->most[i] = INT_MAX;
  }
  for (int k = 0; k < model->vertex_count; k++)
    add_rules(b, &model->vertices[k]);
}

static branch *find_branch(builder *b, branch_list *list, const branch *like) {
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i]->particle == like->particle && list->items[i]->qcd == like->qcd &&
        memcmp(&list->items[i]->tally, &like->tally, sizeof like->tally) == 0)
      return list->items[i];
  branch *fresh = pool_copy(b->pool, like, 1, sizeof *like);
  fresh->id = b->skeleton->branch_count++;
  LIST_ADD(b->pool, *list, fresh);
  return fresh;
}

static void add_leg(builder *b, int leg) {
  skeleton *s = b->skeleton;
  int written = b->reaction->particles[leg];
  s->particles[leg] = leg < s->incoming ? written : s->model->particles[written].antiparticle;
  const particle *p = skeleton_leg(s, leg);
  unsigned bit = 1U << leg;
  if (p->spin == SPIN_FERMION)
    s->fermions |= bit;
  if (p->colour == OCTET || p->is_antitriplet)
    s->colour.colour |= bit;
  if (p->colour == OCTET || (p->colour == TRIPLET && !p->is_antitriplet))
    s->colour.anticolour |= bit;
  find_branch(b, &b->currents[bit], &(branch){.legs = bit, .particle = s->particles[leg]});
}

/* What is being fused: `legs`, from currents ranked below `limit`. */
typedef struct fusion {
  unsigned legs, limit;
  bool is_source;
  branch_list *results;
} fusion;

static void add_split(builder *b, const fusion *f, split s) {
  const reaction *r = b->reaction;
  int inputs = s.rule->vertex->legs - 1;
  unsigned sets[FPE_ME_MAX_LEGS] = {f->legs ^ ((1U << r->legs) - 1)};
  branch made = {.legs = f->legs,
                 .particle = s.rule->result,
                 .qcd = s.rule->vertex->qcd,
                 .is_source = f->is_source};
  for (int i = 0; i < inputs; i++) {
    sets[1 + i] = s.children[i]->legs;
    made.qcd += s.children[i]->qcd;
  }
  int part = constraints_vertex_part(r, sets, 1 + inputs);
  for (int k = 0; k < r->limit_count; k++) {
    int count =
        r->limits[k].part == part || r->limits[k].part == ALL_PARTS ? s.rule->tally.counts[k] : 0;
    for (int i = 0; i < inputs; i++)
      count += s.children[i]->tally.counts[k];
    made.tally.counts[k] = (int16_t)count;
  }
  if (part == NO_PART || !is_within(b, &made.tally) ||
      !(f->is_source ||
        constraints_admit_propagator(b->skeleton->model, r, f->legs, made.particle, &made.tally)))
    return;
  branch *target = find_branch(b, f->results, &made);
  LIST_ADD(b->pool, target->splits, s);
}

/* A vertex takes currents of one particle in one order only. */
static bool is_in_order(const split *s, int input) {
  for (int i = 0; i < input; i++)
    if (s->rule->inputs[i] == s->rule->inputs[input] &&
        s->children[i]->legs > s->children[input]->legs)
      return false;
  return true;
}

/* Shares the remaining legs among a split's inputs from `input` on. */
static void complete_split(builder *b, const fusion *f, split s, int input, unsigned rest) {
  int missing = s.rule->vertex->legs - 1 - input;
  if (!is_in_order(&s, input - 1) || __builtin_popcount(rest) < missing)
    return;
  if (missing == 0 && rest == 0)
    add_split(b, f, s);
  for (unsigned legs = rest; legs && missing; legs = missing == 1 ? 0 : (legs - 1) & rest)
    for (size_t k = 0; b->ranks[legs] < f->limit && k < b->currents[legs].count; k++) {
      s.children[input] = b->currents[legs].items[k];
      if (s.children[input]->particle == s.rule->inputs[input])
        complete_split(b, f, s, input + 1, rest & ~legs);
    }
}

/* Fuses the currents of two sets of legs, and of more if any legs are left. */
static void fuse_sets(builder *b, const fusion *f, unsigned first, unsigned second) {
  if (b->ranks[second] >= f->limit)
    return;
  const branch_list *xs = &b->currents[first], *ys = &b->currents[second];
  for (size_t i = 0; i < xs->count; i++)
    for (size_t j = 0; j < ys->count; j++) {
      branch *x = xs->items[i], *y = ys->items[j];
      int32_t list = map_get(&b->rule_lists, pair_key(x->particle, y->particle));
      const bool has_rules = b->rules.items && list != MAP_ABSENT;
      for (const rule *r = has_rules ? b->rules.items[list] : NULL; r; r = r->next)
        complete_split(b, f, (split){r, {x, y}}, 2, f->legs & ~first & ~second);
    }
}

static void fuse(builder *b, const fusion *f) {
  for (unsigned first = (f->legs - 1) & f->legs; first; first = (first - 1) & f->legs) {
    unsigned rest = b->ranks[first] < f->limit ? f->legs & ~first : 0;
    for (unsigned second = rest; second; second = (second - 1) & rest)
      fuse_sets(b, f, first, second);
  }
}

static bool is_admitted(const reaction *r, cut c) {
  uint32_t counted = 0;
  for (int i = 0; i < r->limit_count; i++) {
    if (cut_count(c, i) < r->limits[i].least || cut_count(c, i) > r->limits[i].most)
      return false;
    counted |= (uint32_t)(cut_count(c, i) > 0) << i;
  }
  unsigned needed = 0, found = 0;
  for (const route *way = r->routes; way < r->routes + r->route_count; way++) {
    needed |= 1U << way->part;
    found |= (unsigned)!(way->limits & ~counted) << way->part;
  }
  return found == needed;
}

static void add_cuts(builder *b, unsigned legs) {
  skeleton *s = b->skeleton;
  const branch_list *currents = &b->currents[legs];
  branch_list sources = {0};
  fuse(b, &(fusion){((1U << s->legs) - 1) & ~legs, b->ranks[legs], true, &sources});
  for (size_t i = 0; i < currents->count; i++)
    for (size_t j = 0; j < sources.count; j++) {
      branch *current = currents->items[i], *source = sources.items[j];
      if (s->model->particles[current->particle].antiparticle == source->particle &&
          is_admitted(b->reaction, (cut){current, source, 0}))
        LIST_ADD(b->pool, s->cuts, (cut){current, source, 0});
    }
}

skeleton skeleton_build(pool *p, const fpe_me_model *model, const reaction *r, balance how) {
  skeleton s = {.model = model, .reaction = r, .legs = r->legs, .incoming = r->incoming};
  s.colour = (colour_legs){.legs = r->legs, .incoming = r->incoming};
  unsigned sets = 1U << r->legs;
  builder b = {.pool = p, .skeleton = &s, .reaction = r};
  b.ranks = pool_take(p, sets, sizeof *b.ranks);
  b.currents = pool_take(p, sets, sizeof *b.currents);
  add_all_rules(&b);
  const particle *outer[FPE_ME_MAX_LEGS];
  for (int leg = 0; leg < r->legs; leg++) {
    add_leg(&b, leg);
    outer[leg] = skeleton_leg(&s, leg);
  }
  balance_rank(how, outer, r->legs, b.ranks);

  /* In numerical order, a set comes after all its subsets. */
  for (unsigned legs = 1; legs < sets; legs++)
    if (b.ranks[legs] != NOT_A_CURRENT)
      fuse(&b, &(fusion){legs, NOT_A_CURRENT, false, &b.currents[legs]});
  for (unsigned legs = 1; legs < sets; legs++)
    if (b.currents[legs].count)
      add_cuts(&b, legs);
  skeleton_group(p, &s);
  return s;
}
