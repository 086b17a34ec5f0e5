#include "report/story.h"

#include <jansson.h>
#include <string.h>

enum { MAX_LINKS = 3, MAX_DEPTH = 16 };

/* Findings by their index. */
typedef struct teller {
  report *all;
  size_t *parents; /* each one's own, if it starts a story */
  json_t *makers;  /* by the ID of an origin: the finding that made it, or else the first on it */
} teller;

static void link_add(teller *from, finding_links *links, const finding *to) {
  if (links->total++ < MAX_LINKS)
    *LIST_ADD(from->all->memory, links->first) =
        (finding_link){finding_kind_name(to), to->fingerprint, *finding_blame(to)};
}

static finding *maker_of(const teller *from, const char *id) {
  const json_t *index = id ? json_object_get(from->makers, id) : NULL;
  return index ? &from->all->findings.items[json_integer_value(index)] : NULL;
}

static void find_makers(teller *from) {
  finding *findings = from->all->findings.items;
  LIST_EACH(found, from->all->findings) {
    const finding *first = maker_of(from, found->origin.id);
    if (found->origin.id && (!first || found->process.time_us < first->process.time_us))
      json_object_set_new_nocheck(from->makers, found->origin.id, json_integer(found - findings));
  }
  LIST_EACH(found, from->all->findings)
    LIST_EACH(id, found->made)
      json_object_set_new_nocheck(from->makers, *id, json_integer(found - findings));
}

static bool has_made(const finding *found, const char *id) {
  LIST_EACH(each, found->made)
    if (!strcmp(*each, id))
      return true;
  return false;
}

static void link_nan(teller *from, finding *found) {
  finding *maker = maker_of(from, found->origin.id);
  if (!maker || maker == found)
    return;
  from->parents[found - from->all->findings.items] = (size_t)(maker - from->all->findings.items);
  const bool is_cause = has_made(maker, found->origin.id);
  if (is_cause)
    link_add(from, &found->story.causes, maker);
  maker->story.consequence_count += is_cause;
  if (found->kind == KIND_PRINTED)
    link_add(from, &maker->story.outputs, found);
}

static bool could_have_made_infinity(const finding *earlier, const finding *found) {
  return (earlier->kind == KIND_DIVIDE_BY_ZERO || earlier->kind == KIND_OVERFLOW) &&
         earlier->verdict != VERDICT_DISCARDED &&
         earlier->process.time_us <= found->process.time_us;
}

static void raise_reach(finding *found, story_reach reach) {
  found->story.reach = reach > found->story.reach ? reach : found->story.reach;
}

/* An only suspect starts the story. */
static void link_infinity(teller *from, finding *found) {
  finding *findings = from->all->findings.items, *last = NULL;
  LIST_EACH(earlier, from->all->findings) {
    if (!could_have_made_infinity(earlier, found))
      continue;
    link_add(from, &found->story.suspects, last = earlier);
    if (found->story.has_reached_output)
      raise_reach(earlier, REACH_INFERRED);
  }
  if (last && found->story.suspects.total == 1)
    from->parents[found - findings] = (size_t)(last - findings);
}

/* A stored report may be anything, so the parents may go round in a circle. */
static finding *find_start(const teller *from, finding *found) {
  size_t index = (size_t)(found - from->all->findings.items);
  for (found->story.depth = 0; from->parents[index] != index && found->story.depth < MAX_DEPTH;
       found->story.depth++)
    index = from->parents[index];
  return &from->all->findings.items[index];
}

static void rank(const teller *from) {
  LIST_EACH(found, from->all->findings) {
    story_rank *whole = &find_start(from, found)->story.rank;
    whole->reach = found->story.reach > whole->reach ? found->story.reach : whole->reach;
    whole->gravity =
        finding_gravity(found) > whole->gravity ? finding_gravity(found) : whole->gravity;
  }
  LIST_EACH(found, from->all->findings)
    found->story.rank = find_start(from, found)->story.rank;
}

void stories_tell(report *all) {
  teller from = {all, ARENA_NEW(all->memory, size_t, all->findings.count), json_object()};
  for (size_t i = 0; i < all->findings.count; i++) {
    finding *found = &all->findings.items[i];
    from.parents[i] = i;
    found->story = (finding_story){
        .rank = {.time_us = found->process.time_us, .fingerprint = found->fingerprint}};
  }
  find_makers(&from);
  LIST_EACH(found, all->findings)
    link_nan(&from, found);
  LIST_EACH(found, all->findings) {
    found->story.has_reached_output = found->kind == KIND_PRINTED || found->story.outputs.total;
    raise_reach(found,
                found->story.has_reached_output || found->holder ? REACH_SHOWN : REACH_NOT_SEEN);
  }
  LIST_EACH(found, all->findings)
    if (found->is_on_infinity && found->follows_origins)
      link_infinity(&from, found);
  rank(&from);
  json_decref(from.makers);
}
