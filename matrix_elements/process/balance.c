#include "matrix_elements/process/balance.h"

typedef struct scales {
  balance how;
  const particle *const *legs;
  int count;
  unsigned fermions; /* the legs that are, as bits */
} scales;

/* A massless fermion's helicity is a sector, and not a state. */
static unsigned weight_of_leg(balance how, const particle *p) {
  const bool has_states = p->spin == SPIN_VECTOR || (p->spin == SPIN_FERMION && p->mass > 0);
  if (how == BALANCE_LEGS)
    return 1;
  return 1 + (has_states || (how == BALANCE_COLOURS && p->colour == TRIPLET)) +
         (p->colour == OCTET);
}

static unsigned weight_of(const scales *s, unsigned set) {
  unsigned weight = 0;
  for (; set; set &= set - 1)
    weight += weight_of_leg(s->how, s->legs[__builtin_ctz(set)]);
  return weight;
}

/* Roughly, the multiply-adds for each amplitude if a diagram is cut at these legs: those of the
 * product, and those of the source's last vertex, shared among the current's states. */
static unsigned cost_of_cut(const scales *s, unsigned set) {
  unsigned states = 1;
  bool is_massive = false;
  for (unsigned rest = set; rest; rest &= rest - 1) {
    const particle *p = s->legs[__builtin_ctz(rest)];
    states *= (unsigned)particle_states(p);
    is_massive |= p->spin == SPIN_FERMION && p->mass > 0;
  }
  unsigned product = 16, last_vertex = 40;
  if (__builtin_parity(set & s->fermions)) {
    product = is_massive ? 16 : 8;
    last_vertex = is_massive ? 28 : 14;
  } else if ((s->fermions & ~set) == 0) { /* a real source */
    product = 8;
    last_vertex = 20;
  } else if ((s->fermions & set) == 0) { /* a real current */
    product = 8;
  }
  return product + last_vertex / states;
}

/* The largest ranks highest, and among those the cheapest. Of two halves, only the one with fewer
 * fermions is a current, so that a central propagator is counted once and applied on the cheaper
 * side. */
static unsigned rank_of(const scales *s, unsigned set) {
  const unsigned others = set ^ ((1U << s->count) - 1);
  const unsigned weight = weight_of(s, set), other_weight = weight_of(s, others);
  const int fermions = __builtin_popcount(set & s->fermions),
            other_fermions = __builtin_popcount(others & s->fermions);
  const bool is_costlier = fermions == other_fermions ? (set & 1) != 0 : fermions > other_fermions;
  if (weight > other_weight || (weight == other_weight && is_costlier))
    return NOT_A_CURRENT;
  /* Either measure is right. With one of each, the planner has more to choose from. */
  const unsigned size = s->how == BALANCE_COLOURS ? weight : (unsigned)__builtin_popcount(set);
  return (size * UINT8_MAX - cost_of_cut(s, set)) << FPE_ME_MAX_LEGS | set;
}

void balance_rank(balance how, const particle *const *legs, int count, unsigned *ranks) {
  scales s = {how, legs, count, 0};
  for (int leg = 0; leg < count; leg++)
    s.fermions |= (unsigned)(legs[leg]->spin == SPIN_FERMION) << leg;
  for (unsigned set = 1; set < 1U << count; set++)
    ranks[set] = rank_of(&s, set);
}

bool balance_is_other(balance how, const particle *const *legs, int count) {
  enum { LEAST_LEGS = 5 }; /* with fewer, one leg could outweigh all the others */
  for (int leg = 1; leg < count && count >= LEAST_LEGS; leg++)
    if (weight_of_leg(how, legs[leg]) != weight_of_leg(how, legs[0]))
      return true;
  return false;
}
