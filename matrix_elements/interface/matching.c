/* Finds the subprocess of an event, and the leg of each of its particles. */
#include "matrix_elements/interface/subprocesses.h"

#include <fpe/robust.h>
#include <math.h>
#include <string.h>

enum { INCOMING = -1, OUTGOING = 1, MAX_ANCESTORS = 4 * FPE_ME_MAX_LEGS };

/* How badly an assignment fits. Each field decides only where those before it are equal. */
typedef struct misfit {
  int faults;
  long double distance; /* of the decays from their poles */
} misfit;

enum { DECAY_NOT_LISTED = 1, BEAMS_EXCHANGED = 16, OTHER_NUMBER = 32 };

typedef struct ancestor {
  const fpe_me_particle *particle;
  unsigned products; /* as bits: indices into `externals` */
} ancestor;

typedef struct matcher {
  int number, count, ancestor_count;
  const fpe_me_particle *externals[FPE_ME_MAX_LEGS];
  ancestor ancestors[MAX_ANCESTORS];
  bool is_finite;

  const subprocess_entry *entry, *best_entry;
  int places[FPE_ME_MAX_LEGS], best_places[FPE_ME_MAX_LEGS]; /* [leg]: into `externals` */
  misfit best;
} matcher;

/* A walk of bounded length, since a damaged event may be its own mother. */
static void note_ancestors(matcher *m, const fpe_me_particle *all, size_t count, int external) {
  const fpe_me_particle *at = m->externals[external];
  for (int step = 0; step < MAX_ANCESTORS && at->mother > 0 && (size_t)at->mother <= count;
       step++) {
    at = &all[at->mother - 1];
    int i = 0;
    while (i < m->ancestor_count && m->ancestors[i].particle != at)
      i++;
    if (at->status == INCOMING || i == MAX_ANCESTORS)
      return;
    if (i == m->ancestor_count)
      m->ancestors[m->ancestor_count++] = (ancestor){at, 0};
    m->ancestors[i].products |= 1U << external;
  }
}

static bool is_listed(const matcher *m, int pdg, unsigned products) {
  for (const ancestor *a = m->ancestors; a < m->ancestors + m->ancestor_count; a++)
    if (a->particle->pdg == pdg && a->products == products)
      return true;
  return false;
}

/* The logarithm of its propagator's squared denominator. No double overflows a long double here. */
static long double distance_of(const matcher *m, const resonance *decay, unsigned products) {
  long double off_shell = -decay->mass * decay->mass, gap = decay->mass * decay->width;
  for (int mu = 0; mu < 4; mu++) {
    long double sum = 0;
    for (unsigned rest = products; rest; rest &= rest - 1)
      sum += m->externals[__builtin_ctz(rest)]->momentum[mu];
    off_shell += mu ? -sum * sum : sum * sum;
  }
  return logl(off_shell * off_shell + gap * gap + 1e-100L);
}

static void judge(matcher *m) {
  const long double rounding = 1e-9L;
  const fpe_me_subprocess *s = &m->entry->shown;
  misfit x = {0, 0};
  x.faults += s->number != m->number ? OTHER_NUMBER : 0;
  x.faults +=
      s->incoming == 2 && m->places[0] > m->places[1] && !s->has_mirror ? BEAMS_EXCHANGED : 0;
  for (int i = 0; i < m->entry->decay_count; i++) {
    const resonance *decay = &m->entry->decays[i];
    unsigned products = 0;
    for (unsigned rest = decay->legs; rest; rest &= rest - 1)
      products |= 1U << m->places[__builtin_ctz(rest)];
    x.faults += is_listed(m, decay->pdg, products) ? 0 : DECAY_NOT_LISTED;
    x.distance += m->is_finite ? distance_of(m, decay, products) : 0;
  }
  if (m->best_entry && (x.faults > m->best.faults ||
                        (x.faults == m->best.faults && x.distance > m->best.distance - rounding)))
    return;
  m->best = x;
  m->best_entry = m->entry;
  memcpy(m->best_places, m->places, sizeof m->places);
}

/* The event's own order comes first. Only decays make another order of identical particles count.
 */
static void assign(matcher *m, int leg, unsigned taken) {
  const fpe_me_subprocess *s = &m->entry->shown;
  if (leg == s->legs) {
    judge(m);
    return;
  }
  for (int i = 0; i < m->count; i++)
    if (!(taken >> i & 1) && m->externals[i]->pdg == s->pdg[leg] &&
        (m->externals[i]->status == INCOMING) == (leg < s->incoming)) {
      m->places[leg] = i;
      assign(m, leg + 1, taken | 1U << i);
      if (leg < s->incoming || m->entry->decay_count == 0)
        return;
    }
}

bool fpe_me_subprocesses_match(const fpe_me_subprocesses *list, int number,
                               const fpe_me_particle *particles, size_t count, size_t *index,
                               double *momenta) {
  if (!list || !particles || !index || !momenta)
    return false;
  matcher m = {.number = number, .is_finite = true};
  uint64_t key = 0;
  for (const fpe_me_particle *x = particles; x < particles + count; x++) {
    if (x->status != INCOMING && x->status != OUTGOING)
      continue;
    if (m.count == FPE_ME_MAX_LEGS)
      return false;
    m.externals[m.count++] = x;
    key += particle_key(x->pdg, x->status == INCOMING);
    for (int mu = 0; mu < 4; mu++)
      m.is_finite &= fpe_isfinite(x->momentum[mu]);
    if (x->status == OUTGOING)
      note_ancestors(&m, particles, count, m.count - 1);
  }
  for (int32_t i = map_get(&list->firsts, key); i != MAP_ABSENT; i = m.entry->next) {
    m.entry = &list->entries.items[i];
    if (m.entry->shown.legs == m.count)
      assign(&m, 0, 0);
  }
  if (!m.best_entry)
    return false;
  *index = (size_t)(m.best_entry - list->entries.items);
  for (size_t leg = 0; leg < (size_t)m.count; leg++)
    memcpy(momenta + 4 * leg, m.externals[m.best_places[leg]]->momentum,
           sizeof particles->momentum);
  return true;
}
