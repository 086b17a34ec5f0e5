/* Squared orders: which of a skeleton's diagrams interfere with which. */
#include "matrix_elements/process/skeleton.h"

#include <limits.h>
#include <string.h>

enum { MAX_GROUPS = 256 };

/* The diagrams that have the same power of each squared order. */
typedef struct group {
  int powers[REACTION_MAX_SQUARES];
  int index; /* among those that interfere with any, or -1 */
} group;

typedef struct sorter {
  int square_count, group_count;
  square_limit squares[REACTION_MAX_SQUARES];
  group groups[MAX_GROUPS];
} sorter;

static int find_group(pool *p, sorter *s, cut c) {
  group wanted = {{0}, 0};
  for (int i = 0; i < s->square_count; i++)
    wanted.powers[i] = cut_count(c, s->squares[i].limit);
  for (int i = 0; i < s->group_count; i++)
    if (memcmp(s->groups[i].powers, wanted.powers, sizeof wanted.powers) == 0)
      return i;
  if (s->group_count == MAX_GROUPS)
    pool_fail(p, FPE_ME_TOO_LARGE, "the limit is %d sets of powers of the squared orders",
              MAX_GROUPS);
  s->groups[s->group_count] = wanted;
  return s->group_count++;
}

/* A limit of INT_MIN waits for its turn. */
static bool interfere(const sorter *s, const group *a, const group *b) {
  for (int i = 0; i < s->square_count; i++) {
    const square_limit *l = &s->squares[i];
    int sum = a->powers[i] + b->powers[i];
    if (l->power != INT_MIN && !(l->relation == ABOVE     ? sum > l->power
                                 : l->relation == EXACTLY ? sum == l->power
                                                          : sum <= l->power))
      return false;
  }
  return a->index >= 0 && b->index >= 0;
}

/* Returns how many are left. */
static int drop_lone_groups(sorter *s) {
  int count = 0;
  for (group *a = s->groups; a < s->groups + s->group_count; a++) {
    bool has_partner = false;
    for (const group *b = s->groups; b < s->groups + s->group_count; b++)
      has_partner |= interfere(s, a, b);
    a->index = has_partner ? count++ : -1;
  }
  return count;
}

/* A negative power counts from the least that the other limits leave. */
static void settle_relative_power(sorter *s, int square) {
  int steps = -1 - s->squares[square].power, least = INT16_MAX;
  s->squares[square].power = INT_MIN;
  drop_lone_groups(s);
  for (const group *g = s->groups; g < s->groups + s->group_count; g++)
    if (g->index >= 0 && g->powers[square] < least)
      least = g->powers[square];
  s->squares[square].power = 2 * (least + steps);
}

void skeleton_group(pool *p, skeleton *k) {
  sorter *s = pool_take(p, 1, sizeof *s);
  s->square_count = k->reaction->square_count;
  memcpy(s->squares, k->reaction->squares, sizeof s->squares);
  for (size_t i = 0; i < k->cuts.count; i++)
    k->cuts.items[i].group = find_group(p, s, k->cuts.items[i]);
  for (int i = 0; i < s->square_count; i++)
    if (s->squares[i].power < 0)
      settle_relative_power(s, i);
  int count = drop_lone_groups(s);

  bool *pairs = pool_take(p, (size_t)count * count, sizeof *pairs), is_square = true;
  for (const group *a = s->groups; a < s->groups + s->group_count; a++)
    for (const group *b = s->groups; b < s->groups + s->group_count; b++)
      if (a->index >= 0 && b->index >= 0)
        is_square &= pairs[a->index * count + b->index] = interfere(s, a, b);
  k->group_count = is_square ? 1 : count;
  k->interferes = is_square ? NULL : pairs;

  size_t kept = 0;
  for (size_t i = 0; i < k->cuts.count; i++) {
    cut c = k->cuts.items[i];
    int index = s->groups[c.group].index;
    if (index >= 0)
      k->cuts.items[kept++] = (cut){c.current, c.source, is_square ? 0 : index};
  }
  k->cuts.count = kept;
  pool_return(p, s);
}
