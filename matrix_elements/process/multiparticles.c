#include "matrix_elements/process/multiparticles.h"

#include "matrix_elements/process/reaction.h"

enum { BOTTOM = 5, PHOTON = 22, MOST_DEFAULT_MEMBERS = 9 };

static const struct {
  const char *name;
  int pdgs[MOST_DEFAULT_MEMBERS];
  bool has_massless_bottom;
} defaults[] = {
    {"p", {21, 2, 4, 1, 3, -2, -4, -1, -3}, true},
    {"j", {21, 2, 4, 1, 3, -2, -4, -1, -3}, true},
    {"l+", {-11, -13}, false},
    {"l-", {11, 13}, false},
    {"vl", {12, 14, 16}, false},
    {"vl~", {-12, -14, -16}, false},
};

static bool list_has(species_list list, int species) {
  for (size_t i = 0; i < list.count; i++)
    if (list.items[i] == species)
      return true;
  return false;
}

static void list_append(pool *p, species_list *list, species_list more, species_list except) {
  for (size_t i = 0; i < more.count; i++)
    if (!list_has(*list, more.items[i]) && !list_has(except, more.items[i]))
      LIST_ADD(p, *list, more.items[i]);
}

/* MadGraph's order: massless first, then by colour, bosons first, and particles first. */
static int rank_of(const particle *p) {
  return (p->mass > 0) << 8 | (OCTET - (int)p->colour) << 2 | (p->spin == SPIN_FERMION) << 1 |
         (p->pdg < 0);
}

static alternatives sorted(const vocabulary *v, species_list list) {
  const particle *all = v->model->particles;
  for (size_t i = 1; i < list.count; i++) {
    int moved = list.items[i];
    size_t at = i;
    for (; at > 0 && rank_of(&all[list.items[at - 1]]) > rank_of(&all[moved]); at--)
      list.items[at] = list.items[at - 1];
    list.items[at] = moved;
  }
  alternatives one = {0};
  LIST_ADD(v->pool, one, list);
  return one;
}

/* The b and its antiparticle, if the model has them, and they are massless or else massive. */
static species_list bottoms_of(const vocabulary *v, bool massless) {
  species_list list = {0};
  int bottom = model_find_pdg(v->model, BOTTOM);
  if (bottom >= 0 && (v->model->particles[bottom].mass == 0) == massless) {
    LIST_ADD(v->pool, list, bottom);
    LIST_ADD(v->pool, list, v->model->particles[bottom].antiparticle);
  }
  return list;
}

static species_list default_members(const vocabulary *v, size_t row) {
  species_list list = {0};
  for (int i = 0; i < MOST_DEFAULT_MEMBERS && defaults[row].pdgs[i]; i++) {
    LIST_ADD(v->pool, list, model_find_pdg(v->model, defaults[row].pdgs[i]));
    if (list.items[i] < 0)
      pool_fail(
          v->pool, FPE_ME_BAD_ARGUMENT,
          "the model lacks particle %d of '%s': give your own, as in \"define %s = ...; ...\"",
          defaults[row].pdgs[i], defaults[row].name, defaults[row].name);
  }
  if (defaults[row].has_massless_bottom && v->earlier_model && !token_is(v->earlier_model, "sm"))
    pool_fail(v->pool, FPE_ME_UNSUPPORTED,
              "'%s' is used while %.100s is imported, which is not the model in use",
              defaults[row].name, v->earlier_model);
  if (defaults[row].has_massless_bottom && !v->earlier_model)
    list_append(v->pool, &list, bottoms_of(v, true), (species_list){0});
  return list;
}

alternatives vocabulary_find(vocabulary *v, const char *name) {
  species_list list = {0};
  int found = model_find_name(v->model, name);
  if (found >= 0) {
    LIST_ADD(v->pool, list, found);
    return sorted(v, list);
  }
  for (size_t i = v->defined.count; i-- > 0;)
    if (token_is(name, v->defined.items[i].name))
      return v->defined.items[i].members;
  for (size_t row = 0; row < sizeof defaults / sizeof *defaults; row++)
    if (token_is(name, defaults[row].name))
      return sorted(v, default_members(v, row));
  for (int i = 0; token_is(name, "all") && i < v->model->particle_count; i++)
    LIST_ADD(v->pool, list, i);
  return list.count ? sorted(v, list) : (alternatives){0};
}

static alternatives find_or_fail(vocabulary *v, const char *name) {
  alternatives found = vocabulary_find(v, name);
  if (found.count == 0)
    pool_fail(v->pool, FPE_ME_BAD_ARGUMENT, "the model has no particle '%.40s'", name);
  return found;
}

species_list vocabulary_list(vocabulary *v, const char *name) {
  alternatives found = find_or_fail(v, name);
  if (found.count > 1)
    pool_fail(v->pool, FPE_ME_BAD_ARGUMENT,
              "'%.40s' is defined with '|', so it can only be a required s-channel propagator",
              name);
  return *found.items;
}

static void alternatives_add(pool *p, alternatives *all, species_list first, species_list second) {
  if (all->count == REACTION_MAX_ROUTES)
    pool_fail(p, FPE_ME_TOO_LARGE, "the limit is %d alternatives with '|'", REACTION_MAX_ROUTES);
  species_list both = {0};
  list_append(p, &both, first, (species_list){0});
  list_append(p, &both, second, (species_list){0});
  LIST_ADD(p, *all, both);
}

/* Names in a row: each choice of one alternative of each. */
static alternatives read_product(vocabulary *v, tokens *at) {
  if (!token_is_word(**at))
    pool_fail(v->pool, FPE_ME_BAD_ARGUMENT, "a particle is missing after '%.40s'", (*at)[-1]);
  alternatives product = find_or_fail(v, *(*at)++);
  while (token_is_word(**at)) {
    alternatives next = find_or_fail(v, *(*at)++), longer = {0};
    for (size_t i = 0; i < product.count; i++)
      for (size_t k = 0; k < next.count; k++)
        alternatives_add(v->pool, &longer, product.items[i], next.items[k]);
    product = longer;
  }
  return product;
}

alternatives vocabulary_read(vocabulary *v, tokens *at) {
  alternatives all = {0};
  do {
    alternatives more = read_product(v, at);
    for (size_t i = 0; i < more.count; i++)
      alternatives_add(v->pool, &all, more.items[i], (species_list){0});
  } while (tokens_take(at, "|"));
  return all;
}

static alternatives sorted_or_fail(const vocabulary *v, const char *name, species_list members) {
  if (members.count == 0)
    pool_fail(v->pool, FPE_ME_BAD_ARGUMENT, "'%.40s' is left with no particle", name);
  return sorted(v, members);
}

void vocabulary_define(vocabulary *v, tokens *at) {
  const char *name = **at;
  if (!token_is_word(name) || model_find_name(v->model, name) >= 0)
    pool_fail(v->pool, FPE_ME_BAD_ARGUMENT,
              "'define' needs a name that no particle has, as in \"define q = u d\"");
  ++*at;
  tokens_take(at, "=");
  alternatives members = vocabulary_read(v, at);
  if (members.count == 1) {
    species_list kept = {0}, removed = {0};
    for (bool has_slash = tokens_take(at, "/"); has_slash && token_is_word(**at); ++*at)
      list_append(v->pool, &removed, vocabulary_list(v, **at), (species_list){0});
    list_append(v->pool, &kept, *members.items, removed);
    members = sorted_or_fail(v, name, kept);
  }
  LIST_ADD(v->pool, v->defined, (multiparticle){name, members});
}

void vocabulary_import(vocabulary *v, const char *model) {
  v->earlier_model = model_is_named(v->model, model) ? NULL : model;
  const int bottom = model_find_pdg(v->model, BOTTOM);
  for (size_t i = 0; bottom >= 0 && i < v->defined.count; i++) {
    multiparticle *m = &v->defined.items[i];
    if (!token_is_among(m->name, "p j") || m->members.count > 1)
      continue;
    const bool has_bottom = list_has(*m->members.items, bottom);
    species_list kept = {0}, removed = has_bottom ? bottoms_of(v, false) : (species_list){0};
    LIST_ADD(v->pool, removed, model_find_pdg(v->model, PHOTON));
    list_append(v->pool, &kept, *m->members.items, removed);
    if (!has_bottom)
      list_append(v->pool, &kept, bottoms_of(v, true), (species_list){0});
    m->members = sorted_or_fail(v, m->name, kept);
  }
}
