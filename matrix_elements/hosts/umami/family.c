#include "matrix_elements/hosts/umami/family.h"

#include "matrix_elements/base/cache.h"

#include <stdlib.h>
#include <string.h>

int particle_kind(const fpe_me_model *model, int pdg) {
  const int code = abs(pdg), sign = pdg < 0 ? -1 : 1;
  double mass;
  if (fpe_me_model_get(model, "mass", code, &mass, NULL) || mass != 0)
    return pdg;
  return code <= 6 ? sign : code >= 11 && code <= 16 ? sign * (12 - code % 2) : pdg;
}

int particle_conjugate(const fpe_me_model *model, int pdg) {
  return fpe_me_model_particle_name(model, -pdg) ? -pdg : pdg;
}

fpe_me_code flavour_plan(flavour *f, const fpe_me_model *model, fpe_me_options options,
                         fpe_me_error *error) {
  options.channels = true;
  const fpe_me_code code = fpe_me_process_create(model, f->text, &options, &f->process, error);
  options.channels = false;
  return code == FPE_ME_UNSUPPORTED
             ? fpe_me_process_create(model, f->text, &options, &f->process, error)
             : code;
}

bool flavours_are_akin(const fpe_me_model *model, const flavour *a, const flavour *b) {
  const fpe_me_info *x = flavour_info(a), *y = flavour_info(b);
  if (x->legs != y->legs || x->incoming != y->incoming ||
      x->numbering.helicity_count != y->numbering.helicity_count)
    return false;
  for (int leg = 0; leg < x->legs; leg++)
    if (particle_kind(model, x->pdg[leg]) != particle_kind(model, y->pdg[leg]))
      return false;
  return memcmp(x->numbering.helicities, y->numbering.helicities,
                x->numbering.helicity_count * (size_t)x->legs) == 0;
}

static uint64_t hash_more(uint64_t hash, const void *bytes, size_t size) {
  const uint64_t both[] = {hash, cache_hash(bytes, size)};
  return cache_hash((const char *)both, sizeof both);
}

typedef struct joining {
  family *family;
  const fpe_me_model *model;
  map diagrams, flows; /* by hash */
} joining;

static int compare_legs(const void *a, const void *b) {
  return (int)((const fpe_me_propagator *)a)->legs - (int)((const fpe_me_propagator *)b)->legs;
}

static family_diagram diagram_read(const fpe_me_model *model, const fpe_me_info *info,
                                   size_t channel) {
  family_diagram d = {.count = info->numbering.channel_count ? info->legs - 3 : 0};
  for (int i = 0; i < d.count; i++) {
    fpe_me_propagator p = info->numbering.channels[channel * d.count + i];
    if (p.legs & 1)
      p = (fpe_me_propagator){p.legs ^ ((1U << info->legs) - 1), particle_conjugate(model, p.pdg)};
    d.propagators[i] = p;
  }
  qsort(d.propagators, (size_t)d.count, sizeof *d.propagators, compare_legs);
  return d;
}

/* Flavours share a diagram whose propagators are of the same kinds. Two of one flavour stay two. */
static void diagrams_join(pool *p, joining *j, flavour *f) {
  family *self = j->family;
  const fpe_me_info *info = flavour_info(f);
  map own = {0};
  f->diagram_count = info->numbering.channel_count ? info->numbering.channel_count : 1;
  f->diagrams = pool_move(p, &self->memory, pool_take(p, f->diagram_count, sizeof *f->diagrams));
  for (size_t i = 0; i < f->diagram_count; i++) {
    const family_diagram d = diagram_read(j->model, info, i);
    family_diagram kinds = d;
    for (int k = 0; k < d.count; k++)
      kinds.propagators[k].pdg = particle_kind(j->model, d.propagators[k].pdg);
    uint64_t key = hash_more(0, &kinds, sizeof kinds);
    while (map_get(&own, key) != MAP_ABSENT)
      key++;
    map_put(p, &own, key, 0);
    if (map_get(&j->diagrams, key) == MAP_ABSENT) {
      map_put(p, &j->diagrams, key, (int32_t)self->diagrams.count);
      LIST_ADD(p, self->diagrams, d);
    }
    f->diagrams[i] = map_get(&j->diagrams, key);
    self->digest = hash_more(self->digest, &key, sizeof key);
  }
}

static void flows_join(pool *p, joining *j, flavour *f) {
  family *self = j->family;
  const fpe_me_info *info = flavour_info(f);
  const size_t count = info->numbering.flow_count, row = 2 * (size_t)info->legs;
  f->flows = pool_move(p, &self->memory, pool_take(p, count, sizeof *f->flows));
  for (size_t i = 0; i < count; i++) {
    const int32_t *tags = info->numbering.flows + i * row;
    const uint64_t key = hash_more(0, tags, row * sizeof *tags);
    if (map_get(&j->flows, key) == MAP_ABSENT) {
      map_put(p, &j->flows, key, (int32_t)self->flows.count);
      LIST_ADD(p, self->flows, tags);
    }
    f->flows[i] = map_get(&j->flows, key);
    self->digest = hash_more(self->digest, &key, sizeof key);
  }
}

static void join(pool *p, void *argument) {
  joining *j = argument;
  family *self = j->family;
  const fpe_me_info *first = flavour_info(self->flavours);
  self->digest = hash_more(0, first->numbering.helicities,
                           first->numbering.helicity_count * (size_t)first->legs);
  for (flavour *f = self->flavours; f < self->flavours + self->flavour_count; f++) {
    if (!flavours_are_akin(j->model, self->flavours, f))
      pool_fail(p, FPE_ME_BAD_ARGUMENT,
                "'%s' and '%s' share a phase space, but their masses differ: run fpe-me umami with "
                "these parameters",
                self->flavours->text, f->text);
    diagrams_join(p, j, f);
    flows_join(p, j, f);
  }
  pool_move(p, &self->memory, self->diagrams.items);
  pool_move(p, &self->memory, (void *)self->flows.items);
}

fpe_me_code family_join(family *self, const fpe_me_model *model, fpe_me_error *error) {
  return pool_run(join, &(joining){.family = self, .model = model}, error);
}
