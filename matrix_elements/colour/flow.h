/* Colour flows as links between legs, with all legs taken as outgoing.
 *
 * A link from leg i to leg j joins i's colour index to j's anticolour index. A complete flow is a
 * set of strings, quark -> gluons -> antiquark, and closed rings of gluons. The flow of an
 * off-shell current may have loose ends: a head that awaits a link, and a tail that will make one.
 * An octet's current that has neither is a multiple of the unit matrix.
 */
#ifndef FPE_ME_COLOUR_FLOW_H
#define FPE_ME_COLOUR_FLOW_H

#include <fpe/me.h>

/* Four bits for each leg's link, then the head and the tail: a leg plus one, or 0 for none. */
typedef uint64_t flow;

enum { NO_LEG = -1, FLOW_BITS = 4 * (FPE_ME_MAX_LEGS + 2) };

/* Bit i is set if leg i has that index. A gluon has both. */
typedef struct colour_legs {
  int legs, incoming;
  unsigned colour, anticolour;
  bool has_traces; /* the amplitude may have rings beside its strings, and a U(1) part */
} colour_legs;

static inline int flow_next(flow f, int leg) {
  return (int)(f >> 4 * leg & 15) - 1;
}

static inline flow flow_link(int from, int to) {
  return (flow)(to + 1) << 4 * from;
}

flow flow_of_leg(const colour_legs *legs, int leg);

/* The product of two colour matrices: links a's tail to b's head, if both exist. */
flow flow_join(flow a, flow b);

/* The trace: links the tail to the head, if both exist. */
flow flow_close(flow f);

bool flow_has_ends(flow f);

/* Whether a gluon is a ring by itself: the trace of one generator, which is zero. */
bool flow_has_lone_gluon(flow f);

/* Joins the flows on a vertex's legs, but for leg `open`, whose indices become the loose ends. Leg
 * i's colour goes to leg next[i], if that is not NO_LEG. Counts the empty loops that this closes.
 */
flow flow_fuse(int legs, const int8_t *next, int open, const flow *inputs, int *loops);

/* A number by which flows sort as MadGraph lists them. */
uint64_t flow_rank(const colour_legs *legs, flow f);

/* To and from Les Houches tags, [legs][colour, anticolour]. Reading fails unless each index of
 * each leg has exactly one partner. */
void flow_write_tags(const colour_legs *legs, flow f, int32_t *tags);
bool flow_read_tags(const colour_legs *legs, const int32_t *tags, flow *f);

/* How many flows the legs can have, without rings beside others or beside strings. */
double flow_count_possible(const colour_legs *legs);

#endif
