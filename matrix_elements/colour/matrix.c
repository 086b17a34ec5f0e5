#include "matrix_elements/colour/matrix.h"

#include <math.h>

/* ---- Entries ---- */

/* Two flows: one's links forwards and backwards, and the other's. */
typedef struct flow_pair {
  int8_t next[2][FPE_ME_MAX_LEGS], previous[2][FPE_ME_MAX_LEGS];
} flow_pair;

enum { LOWEST_POWER = -FPE_ME_MAX_LEGS, POWER_COUNT = 3 * FPE_ME_MAX_LEGS + 1 };

static int count_loops(const flow_pair *pair, unsigned sources) {
  int loops = 0;
  for (; sources; loops++)
    for (int leg = __builtin_ctz(sources); sources >> leg & 1;
         leg = (uint8_t)pair->previous[1][pair->next[0][leg]])
      sources &= ~(1U << leg);
  return loops;
}

/* By Fierz, a gluon's colour sum is the U(N) one minus 1/N of both flows without that gluon.
 * Adds sign * N^power times the sum over `gluons` to a polynomial in N, exactly. */
static void add_fierz_terms(const flow_pair *pair, unsigned sources, unsigned gluons, int sign,
                            int power, int *polynomial) {
  polynomial[power + count_loops(pair, sources) - LOWEST_POWER] += sign;
  while (gluons) {
    int gluon = __builtin_ctz(gluons), empty_traces = 0;
    gluons &= gluons - 1;
    flow_pair without = *pair;
    for (int side = 0; side < 2; side++) {
      int8_t before = pair->previous[side][gluon], after = pair->next[side][gluon];
      without.next[side][before] = after;
      without.previous[side][after] = before;
      empty_traces += after == gluon;
    }
    add_fierz_terms(&without, sources & ~(1U << gluon), gluons, -sign, power - 1 + empty_traces,
                    polynomial);
  }
}

long double colour_overlap(const colour_legs *legs, flow a, flow b, int colours) {
  flow_pair pair = {0};
  for (int side = 0; side < 2; side++)
    for (int leg = 0; leg < legs->legs; leg++) {
      int next = flow_next(side ? b : a, leg);
      pair.next[side][leg] = (int8_t)next;
      if (next != NO_LEG)
        pair.previous[side][next] = (int8_t)leg;
    }
  /* Amplitudes of gluons alone, with only their own vertices, have no U(1) part to subtract. */
  unsigned gluons =
      legs->colour == legs->anticolour && !legs->has_traces ? 0 : legs->colour & legs->anticolour;
  int polynomial[POWER_COUNT] = {0};
  add_fierz_terms(&pair, legs->colour, gluons, 1, 0, polynomial);

  long double sum = 0, lowest = 1;
  for (int i = POWER_COUNT - 1; i >= 0; i--)
    sum = sum * colours + polynomial[i];
  for (int i = 0; i > LOWEST_POWER; i--)
    lowest *= colours;
  return sum / lowest;
}

/* ---- Symmetries ---- */

typedef struct symmetry {
  int image[FPE_ME_MAX_LEGS];
  bool reverses;
} symmetry;

static int list_legs(unsigned set, int *legs) {
  int count = 0;
  for (; set; set &= set - 1)
    legs[count++] = __builtin_ctz(set);
  return count;
}

static void swap_legs(symmetry *s, int a, int b) {
  s->image[a] = b;
  s->image[b] = a;
}

/* Involutions that commute: reversal, swaps of two gluons, and swaps of two quark pairs. */
static int list_symmetries(const colour_legs *legs, symmetry *out) {
  int quarks[FPE_ME_MAX_LEGS] = {0}, antiquarks[FPE_ME_MAX_LEGS] = {0}, gluons[FPE_ME_MAX_LEGS];
  int pairs = list_legs(legs->colour & ~legs->anticolour, quarks);
  int gluon_count = list_legs(legs->colour & legs->anticolour, gluons);
  list_legs(legs->anticolour & ~legs->colour, antiquarks);
  symmetry identity = {.reverses = false};
  for (int leg = 0; leg < FPE_ME_MAX_LEGS; leg++)
    identity.image[leg] = leg;

  int count = 0;
  out[count] = identity;
  out[count].reverses = true;
  for (int i = 0; i < pairs; i++)
    swap_legs(&out[count], quarks[i], antiquarks[i]);
  count++;
  for (int i = 0; i + 1 < gluon_count; i += 2, count++) {
    out[count] = identity;
    swap_legs(&out[count], gluons[i], gluons[i + 1]);
  }
  for (int i = 0; i + 1 < pairs; i += 2, count++) {
    out[count] = identity;
    swap_legs(&out[count], quarks[i], quarks[i + 1]);
    swap_legs(&out[count], antiquarks[i], antiquarks[i + 1]);
  }
  return count;
}

/* Where a symmetry takes each flow, or NULL if it leaves the set. */
static int32_t *map_flows(pool *p, const symmetry *s, const flow *flows, size_t count,
                          const map *indices) {
  int32_t *images = pool_take(p, count, sizeof *images);
  for (size_t i = 0; i < count; i++) {
    flow image = 0;
    for (int leg = 0; leg < FPE_ME_MAX_LEGS; leg++) {
      int next = flow_next(flows[i], leg);
      if (next != NO_LEG)
        image |= s->reverses ? flow_link(s->image[next], s->image[leg])
                             : flow_link(s->image[leg], s->image[next]);
    }
    images[i] = map_get(indices, image);
    if (images[i] == MAP_ABSENT)
      return NULL;
  }
  return images;
}

/* The orbits of the group with one more generator. Element g + group_order is g followed by it. */
static colour_matrix extend_group(pool *p, const colour_matrix *m, const int32_t *images,
                                  size_t count) {
  colour_matrix larger = {.group_order = 2 * m->group_order};
  larger.orbits = pool_take(p, m->orbit_count * larger.group_order, sizeof(int32_t));
  bool *seen = pool_take(p, count, sizeof *seen);
  for (size_t orbit = 0; orbit < m->orbit_count; orbit++) {
    const int32_t *members = &m->orbits[orbit * m->group_order];
    if (seen[members[0]])
      continue;
    int32_t *out = &larger.orbits[larger.orbit_count++ * larger.group_order];
    for (size_t g = 0; g < m->group_order; g++) {
      out[g] = members[g];
      out[g + m->group_order] = images[members[g]];
      seen[images[members[g]]] = true;
    }
  }
  return larger;
}

/* Roughly, the operations per column. The transform is a pass over memory of its own. */
static size_t cost_of(const colour_matrix *m) {
  size_t stages = (size_t)__builtin_ctzl(m->group_order), rows = m->orbit_count;
  size_t transform = stages ? rows * (stages + 6) / 2 : 0;
  return m->group_order * (rows * (rows + 3) / 2 + transform + 2);
}

static colour_matrix choose_group(pool *p, const colour_legs *legs, const flow *flows,
                                  size_t count) {
  colour_matrix m = {.group_order = 1, .orbit_count = count};
  m.orbits = pool_take(p, count, sizeof(int32_t));
  map indices = {0};
  for (size_t i = 0; i < count; i++) {
    m.orbits[i] = (int32_t)i;
    map_put(p, &indices, flows[i], (int32_t)i);
  }
  symmetry symmetries[FPE_ME_MAX_LEGS];
  int symmetry_count = list_symmetries(legs, symmetries);
  for (int i = 0; i < symmetry_count && m.group_order < COLOUR_MAX_BLOCKS; i++) {
    const int32_t *images = map_flows(p, &symmetries[i], flows, count, &indices);
    if (!images)
      continue;
    colour_matrix larger = extend_group(p, &m, images, count);
    if (cost_of(&larger) < cost_of(&m))
      m = larger;
  }
  return m;
}

/* ---- Blocks ---- */

static int character(size_t block, size_t element) {
  return __builtin_parityl(block & element) ? -1 : 1;
}

/* The character's sum over the elements that fix an orbit: their number, or else 0. */
static int stabiliser_weight(const colour_matrix *m, size_t block, size_t orbit) {
  const int32_t *members = &m->orbits[orbit * m->group_order];
  int weight = 0;
  for (size_t g = 0; g < m->group_order; g++)
    weight += members[g] == members[0] ? character(block, g) : 0;
  return weight;
}

/* Cholesky, on the upper triangle. Few colours make flows dependent: such a row of U stays zero. */
static double *factorise(pool *p, long double *a, size_t size) {
  const long double rounding = 1e-14L; /* relative to the norm, which is 1 */
  double *factor = pool_take(p, size * size, sizeof *factor);
  for (size_t i = 0; i < size; i++) {
    long double *row = &a[i * size];
    if (row[i] < rounding)
      continue;
    long double pivot = sqrtl(row[i]);
    for (size_t j = i; j < size; j++) {
      row[j] /= pivot;
      factor[i * size + j] = (double)row[j];
    }
    for (size_t k = i + 1; k < size; k++)
      for (size_t j = k; j < size; j++)
        a[k * size + j] -= row[k] * row[j];
  }
  return factor;
}

/* With X(r) the sum over g of character(g) x(g r), x^T C x is the sum over blocks and orbits of
 * X(r) X(s) times the sum over g of character(g) C(r, g s) / (|G| |fixing r| |fixing s|). */
static colour_block build_block(pool *p, const colour_matrix *m, size_t block,
                                const long double *overlaps) {
  size_t orbits = m->orbit_count;
  colour_block b = {.rows = pool_take(p, orbits, sizeof(int32_t))};
  for (size_t r = 0; r < orbits; r++)
    b.rows[r] = stabiliser_weight(m, block, r) ? (int32_t)b.size++ : -1;

  long double *entries = pool_take(p, b.size * b.size, sizeof *entries);
  for (size_t r = 0; r < orbits; r++)
    for (size_t s = r; s < orbits && b.rows[r] >= 0; s++) {
      if (b.rows[s] < 0)
        continue;
      long double sum = 0;
      for (size_t g = 0; g < m->group_order; g++)
        sum += character(block, g) * overlaps[(r * orbits + s) * m->group_order + g];
      entries[(size_t)b.rows[r] * b.size + (size_t)b.rows[s]] = sum / m->norm / m->group_order /
                                                                stabiliser_weight(m, block, r) /
                                                                stabiliser_weight(m, block, s);
    }
  b.factor = factorise(p, entries, b.size);
  pool_return(p, entries);
  return b;
}

colour_matrix colour_matrix_build(pool *p, const colour_legs *legs, const flow *flows, size_t count,
                                  int colours) {
  colour_matrix m = choose_group(p, legs, flows, count);
  m.colours = colours;
  m.norm = (double)colour_overlap(legs, flows[0], flows[0], colours);
  size_t members = m.orbit_count * m.group_order;
  long double *overlaps = pool_take(p, m.orbit_count * members, sizeof *overlaps);
  for (size_t r = 0; r < m.orbit_count; r++)
    for (size_t i = r * m.group_order; i < members; i++)
      overlaps[r * members + i] =
          colour_overlap(legs, flows[m.orbits[r * m.group_order]], flows[m.orbits[i]], colours);
  for (size_t block = 0; block < m.group_order; block++)
    m.blocks[block] = build_block(p, &m, block, overlaps);
  pool_return(p, overlaps);
  return m;
}
