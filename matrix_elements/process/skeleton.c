#include "matrix_elements/process/skeleton.h"

#include <math.h>

typedef branch *branch_pointer;
typedef LIST(branch_pointer) branch_list;

typedef struct builder {
  pool *pool;
  skeleton *skeleton;
  const reaction *reaction;
  rule *rules[MODEL_MAX_PARTICLES][MODEL_MAX_PARTICLES];
  unsigned *ranks;       /* [set of legs] */
  branch_list *currents; /* [set of legs] */
} builder;

enum { NO_PARTICLE = -1, NOT_A_CURRENT = 1 << 30 };

static void add_rules(builder *b, const vertex *v) {
  for (int leg = 0; leg < v->legs; leg++) {
    rule r = {v,
              {0, 0, NO_PARTICLE},
              b->skeleton->model->particles[v->particles[leg]].antiparticle,
              1,
              NULL};
    for (int i = 1; i < v->legs; i++)
      r.inputs[i - 1] = v->particles[(leg + i) % v->legs];
    rule **first = &b->rules[r.inputs[0]][r.inputs[1]];
    if (*first && (*first)->vertex == v && (*first)->result == r.result &&
        (*first)->inputs[2] == r.inputs[2]) {
      (*first)->multiplicity++;
    } else {
      r.next = *first;
      *first = pool_copy(b->pool, &r, 1, sizeof r);
    }
  }
}

/* Roughly, the multiply-adds for each amplitude if a diagram is cut at these legs: those of the
 * product, and those of the source's last vertex, shared among the current's states. */
static unsigned cost_of_cut(const skeleton *s, unsigned legs) {
  unsigned states = 1;
  bool is_massive = false;
  for (int leg = 0; leg < s->legs; leg++)
    if (legs >> leg & 1) {
      const particle *p = skeleton_leg(s, leg);
      states *= (unsigned)particle_states(p);
      is_massive |= p->spin == SPIN_FERMION && p->mass > 0;
    }
  unsigned product = 16, last_vertex = 40;
  if (__builtin_parity(legs & s->fermions)) {
    product = is_massive ? 16 : 8;
    last_vertex = is_massive ? 28 : 14;
  } else if ((s->fermions & ~legs) == 0) { /* a real source */
    product = 8;
    last_vertex = 20;
  } else if ((s->fermions & legs) == 0) { /* a real current */
    product = 8;
  }
  return product + last_vertex / states;
}

/* A diagram is cut at the highest-ranked branch of its central vertex: the largest, and among
 * those the cheapest. Of two halves, only the one with fewer fermions is a current, so that a
 * central propagator is counted once and applied on the cheaper side. */
static unsigned rank_of(const skeleton *s, unsigned legs) {
  int size = __builtin_popcount(legs), fermions = __builtin_popcount(legs & s->fermions);
  int other_fermions = __builtin_popcount(s->fermions) - fermions;
  bool is_costlier_half = fermions == other_fermions ? (legs & 1) != 0 : fermions > other_fermions;
  if (2 * size > s->legs || (2 * size == s->legs && is_costlier_half))
    return NOT_A_CURRENT;
  return ((unsigned)size * UINT8_MAX - cost_of_cut(s, legs)) << FPE_ME_MAX_LEGS | legs;
}

static branch *find_branch(builder *b, branch_list *list, unsigned legs, int species, int qcd) {
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i]->particle == species && list->items[i]->qcd == qcd)
      return list->items[i];
  branch fresh = {.id = b->skeleton->branch_count++, .legs = legs, .particle = species, .qcd = qcd};
  LIST_ADD(b->pool, *list, pool_copy(b->pool, &fresh, 1, sizeof fresh));
  return list->items[list->count - 1];
}

static void add_leg(builder *b, int leg) {
  skeleton *s = b->skeleton;
  int written = b->reaction->particles[leg];
  s->particles[leg] = leg < s->incoming ? written : s->model->particles[written].antiparticle;
  const particle *p = skeleton_leg(s, leg);
  unsigned bit = 1U << leg;
  if (p->spin == SPIN_FERMION)
    s->fermions |= bit;
  if (p->colour == OCTET || (p->colour == TRIPLET && p->pdg < 0))
    s->colour.colour |= bit;
  if (p->colour == OCTET || (p->colour == TRIPLET && p->pdg > 0))
    s->colour.anticolour |= bit;
  find_branch(b, &b->currents[bit], bit, s->particles[leg], 0);
}

/* What is being fused: `legs`, from currents ranked below `limit`. */
typedef struct fusion {
  unsigned legs, limit;
  bool is_source;
  branch_list *results;
} fusion;

static void add_split(builder *b, const fusion *f, split s) {
  if (!f->is_source && b->reaction->excluded[s.rule->result])
    return;
  int qcd = s.rule->vertex->qcd;
  for (int i = 0; i < 3 && s.children[i]; i++)
    qcd += s.children[i]->qcd;
  if (qcd > b->reaction->most[ORDER_QCD])
    return;
  branch *target = find_branch(b, f->results, f->legs, s.rule->result, qcd);
  target->is_source = f->is_source;
  LIST_ADD(b->pool, target->splits, s);
}

/* Fuses the currents of two sets of legs, and of a third if any legs are left. */
static void fuse_sets(builder *b, const fusion *f, unsigned first, unsigned second) {
  unsigned third = f->legs & ~first & ~second;
  if (b->ranks[second] >= f->limit || (third && b->ranks[third] >= f->limit))
    return;
  const branch_list *xs = &b->currents[first], *ys = &b->currents[second],
                    *zs = &b->currents[third];
  for (size_t i = 0; i < xs->count; i++)
    for (size_t j = 0; j < ys->count; j++) {
      branch *x = xs->items[i], *y = ys->items[j];
      for (const rule *r = b->rules[x->particle][y->particle]; r; r = r->next) {
        if (!third && r->inputs[2] == NO_PARTICLE)
          add_split(b, f, (split){r, {x, y, NULL}});
        for (size_t k = 0; k < zs->count; k++)
          if (zs->items[k]->particle == r->inputs[2])
            add_split(b, f, (split){r, {x, y, zs->items[k]}});
      }
    }
}

static void fuse(builder *b, const fusion *f) {
  for (unsigned first = (f->legs - 1) & f->legs; first; first = (first - 1) & f->legs) {
    unsigned rest = b->ranks[first] < f->limit ? f->legs & ~first : 0;
    for (unsigned second = rest; second; second = (second - 1) & rest)
      fuse_sets(b, f, first, second);
  }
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
          reaction_admits(b->reaction, current->qcd + source->qcd))
        LIST_ADD(b->pool, s->cuts, (cut){current, source});
    }
}

static int qcd_of(cut c) {
  return c.current->qcd + c.source->qcd;
}

/* MadGraph's default: the least weighted order, which is the most powers of g_s. */
static void keep_leading_order(skeleton *s) {
  int most = 0;
  for (size_t i = 0; i < s->cuts.count; i++)
    most = qcd_of(s->cuts.items[i]) > most ? qcd_of(s->cuts.items[i]) : most;
  size_t kept = 0;
  for (size_t i = 0; i < s->cuts.count; i++)
    if (qcd_of(s->cuts.items[i]) == most)
      s->cuts.items[kept++] = s->cuts.items[i];
  s->cuts.count = kept;
}

static void survey_masses(skeleton *s, branch *b) {
  if (!b || b->is_used)
    return;
  b->is_used = true;
  const particle *p = &s->model->particles[b->particle];
  s->heaviest = fmax(s->heaviest, fmax(p->mass, p->width));
  s->has_massive_vector |= particle_states(p) == 3;
  for (size_t i = 0; i < b->splits.count; i++)
    for (int child = 0; child < 3; child++)
      survey_masses(s, b->splits.items[i].children[child]);
}

skeleton skeleton_build(pool *p, const fpe_me_model *model, const reaction *r) {
  skeleton s = {.model = model, .legs = r->legs, .incoming = r->incoming, .least_qcd = r->legs};
  s.colour = (colour_legs){.legs = r->legs, .incoming = r->incoming};
  unsigned sets = 1U << r->legs;
  builder b = {.pool = p, .skeleton = &s, .reaction = r};
  b.ranks = pool_take(p, sets, sizeof *b.ranks);
  b.currents = pool_take(p, sets, sizeof *b.currents);
  for (int i = 0; i < model->vertex_count; i++)
    add_rules(&b, &model->vertices[i]);
  for (int leg = 0; leg < r->legs; leg++)
    add_leg(&b, leg);

  /* In numerical order, a set comes after all its subsets. */
  for (unsigned legs = 1; legs < sets; legs++) {
    b.ranks[legs] = rank_of(&s, legs);
    if (b.ranks[legs] != NOT_A_CURRENT)
      fuse(&b, &(fusion){legs, NOT_A_CURRENT, false, &b.currents[legs]});
  }
  for (unsigned legs = 1; legs < sets; legs++)
    if (b.currents[legs].count)
      add_cuts(&b, legs);
  if (!r->orders_given)
    keep_leading_order(&s);

  for (size_t i = 0; i < s.cuts.count; i++) {
    cut c = s.cuts.items[i];
    s.least_qcd = qcd_of(c) < s.least_qcd ? qcd_of(c) : s.least_qcd;
    survey_masses(&s, c.current);
    survey_masses(&s, c.source);
  }
  return s;
}
