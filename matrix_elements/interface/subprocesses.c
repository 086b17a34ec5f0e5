/* The list of a process's subprocesses. */
#include "matrix_elements/interface/subprocesses.h"

#include "matrix_elements/process/chain.h"
#include "matrix_elements/process/default_orders.h"

#include <stdlib.h>
#include <string.h>

typedef struct request {
  const fpe_me_model *model;
  const char *text;
  fpe_me_subprocesses *out;
} request;

static subprocess_entry describe(pool *p, const request *wanted, const reaction *r) {
  const particle *particles = wanted->model->particles;
  resonance *decays = pool_take(p, (size_t)r->part_count - 1, sizeof *decays);
  for (int part = 1; part < r->part_count; part++) {
    const particle *parent = &particles[r->parts[part].parent];
    fpe_me_error cause;
    fpe_me_code code = particle_check(wanted->model, parent, false, &cause);
    if (code)
      pool_fail(p, code, "%s", cause.message);
    decays[part - 1] = (resonance){r->parts[part].legs, parent->pdg, parent->mass, parent->width};
  }
  subprocess_entry entry = {.shown = {.legs = r->legs, .incoming = r->incoming},
                            .decay_count = r->part_count - 1,
                            .decays = pool_move(p, &wanted->out->memory, decays)};
  for (int leg = 0; leg < r->legs; leg++)
    entry.shown.pdg[leg] = particles[r->particles[leg]].pdg;
  return entry;
}

/* The same subprocess of an earlier statement with the same "@N", or NULL. */
static subprocess_entry *find_listed(const fpe_me_subprocesses *all, size_t earlier, int number,
                                     const char *text) {
  for (size_t i = 0; i < earlier; i++)
    if (all->entries.items[i].shown.number == number &&
        strcmp(all->entries.items[i].shown.text, text) == 0)
      return &all->entries.items[i];
  return NULL;
}

static void add_statement(pool *p, const request *wanted, const statement *s,
                          fpe_me_subprocesses *all) {
  variant_list variants = variants_list(p, wanted->model, s->core, false);
  const size_t before = all->entries.count;
  bool has_any = false;
  for (const variant *v = variants.items; v < variants.items + variants.count; v++) {
    reaction r = chain_join(p, wanted->model, s, v);
    if (s->overall.limit_count && !reaction_has_diagrams(p, wanted->model, &r))
      continue;
    has_any = true;
    char *text = text_format(p, "%s%s", v->text, s->ending);
    subprocess_entry *twin = find_listed(all, before, s->number, text);
    if (twin) {
      twin->shown.has_mirror |= v->has_mirror;
      continue;
    }
    subprocess_entry entry = describe(p, wanted, &r);
    entry.shown.text = pool_move(p, &wanted->out->memory, text);
    entry.shown.number = s->number;
    entry.shown.has_mirror = v->has_mirror;
    LIST_ADD(p, all->entries, entry);
  }
  if (!has_any)
    pool_fail(p, FPE_ME_BAD_ARGUMENT,
              "the process has no tree-level diagrams at these coupling orders");
  if (all->entries.count > MAX_SUBPROCESSES)
    variants_fail_too_many(p);
}

static void build(pool *p, void *argument) {
  const request *wanted = argument;
  fpe_me_subprocesses all = {0}, *out = wanted->out;
  statement_list statements = syntax_read(p, wanted->model, wanted->text);
  for (size_t i = 0; i < statements.count; i++)
    add_statement(p, wanted, &statements.items[i], &all);
  for (size_t i = all.entries.count; i-- > 0;) {
    subprocess_entry *entry = &all.entries.items[i];
    uint64_t key = 0;
    for (int leg = 0; leg < entry->shown.legs; leg++)
      key += particle_key(entry->shown.pdg[leg], leg < entry->shown.incoming);
    entry->next = map_get(&all.firsts, key);
    map_put(p, &all.firsts, key, (int32_t)i);
  }
  out->entries = all.entries;
  out->firsts = all.firsts;
  pool_move(p, &out->memory, all.entries.items);
  pool_move(p, &out->memory, all.firsts.entries);
}

fpe_me_code fpe_me_subprocesses_create(const fpe_me_model *model, const char *text,
                                       fpe_me_subprocesses **list, fpe_me_error *error) {
  if (!model || !text || !list)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT, "the model, the text or the result is NULL");
  *list = calloc(1, sizeof **list);
  if (!*list)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  fpe_me_code code = pool_run(build, &(request){model, text, *list}, error);
  if (code) {
    fpe_me_subprocesses_destroy(*list);
    *list = NULL;
  }
  return code;
}

void fpe_me_subprocesses_destroy(fpe_me_subprocesses *list) {
  if (list)
    pool_close(&list->memory);
  free(list);
}

size_t fpe_me_subprocesses_count(const fpe_me_subprocesses *list) {
  return list ? list->entries.count : 0;
}

const fpe_me_subprocess *fpe_me_subprocesses_get(const fpe_me_subprocesses *list, size_t index) {
  return index < fpe_me_subprocesses_count(list) ? &list->entries.items[index].shown : NULL;
}
