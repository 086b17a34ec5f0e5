#include "matrix_elements/colour/flow.h"

#include <stdlib.h>

enum { HEAD = FPE_ME_MAX_LEGS, TAIL, FIRST_TAG = 501 };

static const flow head_bits = (flow)15 << 4 * HEAD, tail_bits = (flow)15 << 4 * TAIL;

static bool has(unsigned set, int leg) {
  return set >> leg & 1;
}

flow flow_of_leg(const colour_legs *legs, int leg) {
  return (has(legs->anticolour, leg) ? flow_link(HEAD, leg) : 0) |
         (has(legs->colour, leg) ? flow_link(TAIL, leg) : 0);
}

flow flow_join(flow a, flow b) {
  int tail = flow_next(a, TAIL), head = flow_next(b, HEAD);
  if (tail == NO_LEG || head == NO_LEG)
    return a | b;
  return (a & ~tail_bits) | (b & ~head_bits) | flow_link(tail, head);
}

flow flow_close(flow f) {
  return flow_join(f & ~head_bits, f & head_bits);
}

bool flow_has_ends(flow f) {
  return f & (head_bits | tail_bits);
}

bool flow_has_lone_gluon(flow f) {
  for (int leg = 0; leg < FPE_ME_MAX_LEGS; leg++)
    if (flow_next(f, leg) == leg)
      return true;
  return false;
}

flow flow_fuse(int legs, const int8_t *next, int open, const flow *inputs, int *loops) {
  flow result = 0;
  unsigned unit_matrices = 0;
  for (int leg = 0; leg < legs; leg++)
    if (leg != open) {
      result |= inputs[leg] & ~(head_bits | tail_bits);
      unit_matrices |= (unsigned)(next[leg] != NO_LEG && !flow_has_ends(inputs[leg])) << leg;
    }
  unsigned unvisited = unit_matrices;
  for (int leg = 0; leg < legs; leg++) {
    if (next[leg] == NO_LEG || has(unit_matrices, leg))
      continue;
    int to = (uint8_t)next[leg];
    for (; has(unit_matrices, to); to = (uint8_t)next[to])
      unvisited &= ~(1U << to);
    if (leg == open && to != open)
      result |= inputs[to] & head_bits;
    else if (leg != open && to == open)
      result |= inputs[leg] & tail_bits;
    else if (leg != open)
      result |= flow_join(inputs[leg] & tail_bits, inputs[to] & head_bits);
  }
  for (*loops = 0; unvisited; ++*loops)
    for (int leg = __builtin_ctz(unvisited); has(unvisited, leg); leg = (uint8_t)next[leg])
      unvisited &= ~(1U << leg);
  return result;
}

static int compare_words(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

/* MadGraph writes a string as T(gluons..., quark, antiquark) and a ring as Tr(gluons...) from its
 * first leg, sorts the strings of a flow, and then sorts the flows. A word here is such a list of
 * legs, four bits each from the top bit down. */
uint64_t flow_rank(const colour_legs *legs, flow f) {
  unsigned quarks = legs->colour & ~legs->anticolour;
  unsigned starts = quarks ? quarks : legs->colour & -legs->colour;
  uint64_t words[FPE_ME_MAX_LEGS];
  size_t count = 0;
  for (int start = 0; start < legs->legs; start++) {
    if (!has(starts, start))
      continue;
    uint64_t word = 0;
    int leg = flow_next(f, start);
    for (; leg != start && has(legs->colour, leg); leg = flow_next(f, leg))
      word = word << 4 | (unsigned)(leg + 1);
    word = word << 8 | (unsigned)(start + 1) << 4 | (unsigned)(leg + 1);
    words[count++] = word << (__builtin_clzll(word) & ~3);
  }
  qsort(words, count, sizeof *words, compare_words);
  uint64_t rank = 0;
  for (size_t i = 0; i < count; i++)
    for (uint64_t word = words[i]; word; word <<= 4)
      rank = rank << 4 | word >> 60;
  return rank;
}

/* Where a leg's outgoing colour tag is. Crossing makes it an incoming leg's anticolour. */
static int colour_position(const colour_legs *legs, int leg) {
  return 2 * leg + (leg < legs->incoming);
}

static int anticolour_position(const colour_legs *legs, int leg) {
  return colour_position(legs, leg) ^ 1;
}

void flow_write_tags(const colour_legs *legs, flow f, int32_t *tags) {
  for (int i = 0; i < 2 * legs->legs; i++)
    tags[i] = 0;
  int32_t tag = FIRST_TAG;
  for (int leg = 0; leg < legs->legs; leg++)
    if (has(legs->colour, leg))
      tags[colour_position(legs, leg)] = tags[anticolour_position(legs, flow_next(f, leg))] = tag++;
}

bool flow_read_tags(const colour_legs *legs, const int32_t *tags, flow *f) {
  unsigned reached = 0;
  *f = 0;
  for (int from = 0; from < legs->legs; from++) {
    int32_t tag = tags[colour_position(legs, from)];
    if ((tag != 0) != has(legs->colour, from) ||
        (tags[anticolour_position(legs, from)] != 0) != has(legs->anticolour, from))
      return false;
    for (int to = 0; tag != 0 && to < legs->legs; to++) {
      if (tags[anticolour_position(legs, to)] != tag)
        continue;
      if (has(reached, to) || flow_next(*f, from) != NO_LEG)
        return false;
      reached |= 1U << to;
      *f |= flow_link(from, to);
    }
  }
  return reached == legs->anticolour;
}

double flow_count_possible(const colour_legs *legs) {
  int strings = __builtin_popcount(legs->colour & ~legs->anticolour);
  double count = strings ? strings : 1;
  for (int i = 2; i < __builtin_popcount(legs->colour); i++)
    count *= i;
  return count;
}
