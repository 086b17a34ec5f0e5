/* The values of a plan, as a graph in which nothing is computed twice.
 *
 * A node is a sum of terms, and a term is one kernel on two nodes. Sums are put in a normal form
 * and looked up, so that currents which differ only by a factor become one node: the two colour
 * orders of a gluon pair, a gluon and its trace, a photon and a Z before their propagators.
 *
 * What is returned lies in the planner's pool, and a failure leaves through it: see base/pool.h. */
#ifndef FPE_ME_PLAN_GRAPH_H
#define FPE_ME_PLAN_GRAPH_H

#include "matrix_elements/base/pool.h"
#include "matrix_elements/plan/operations.h"

#include <fpe/robust.h>

typedef int32_t node_id;
enum { NO_NODE = -1 };

typedef enum shape {
  SHAPE_SCALAR,
  SHAPE_VECTOR,
  SHAPE_SPINOR,
  SHAPE_BIVECTOR,
  SHAPE_DENSITY
} shape;

/* factor * node, or zero if there is no node. */
typedef struct value {
  node_id node;
  double factor;
} value;

static const value zero_value = {NO_NODE, 0};

typedef struct term {
  uint8_t kernel;
  uint8_t shape, width; /* of the result */
  node_id operands[4];  /* a, b, c, d of the operation, or NO_NODE */
  double coefficient;   /* 0 if an operand is zero */
} term;

typedef struct node {
  shape shape;
  unsigned width; /* slots for each state */
  unsigned legs;  /* on whose helicities it depends */
  term *terms;
  size_t term_count;
  double mass, decay_width; /* for a state kernel */
  /* A node without terms is part of another, at `offset`; or, with no owner, the input slot. */
  node_id owner;
  unsigned offset;
  bool vanishes; /* see graph_vanishing */
  bool is_pole;  /* see feynman_is_pole */
} node;

typedef struct graph {
  pool *pool;
  LIST(node) nodes;
  map sums, momenta;
  int legs, incoming;
  unsigned radix[FPE_ME_MAX_LEGS]; /* states of each leg within a node */
  value unit, inverse_unit2, gs2;  /* the input slots of those names */
  value i, one, gs;                /* parts of NUMBERS, once one of them is needed */
} graph;

typedef struct kernel_traits {
  unsigned a_slots, b_slots, out_slots, flops;
  enum { KIND_PRODUCT, KIND_SUM, KIND_STATE, KIND_LINEAR } kind;
} kernel_traits;

/* For the kernels of the three tables in operations.h, and COMBINE. */
const kernel_traits *kernel_traits_of(kernel k);

void graph_start(graph *g, pool *p, int legs, int incoming);

static inline const node *graph_node(const graph *g, node_id id) {
  return &g->nodes.items[id];
}

/* How many states a node that depends on these legs has. */
unsigned graph_states(const graph *g, unsigned legs);

unsigned graph_slots(const graph *g, node_id id);

/* Of a scalar, a vector or a spinor. */
bool graph_is_complex(const graph *g, value v);

/* Of any value that is not zero. */
static inline bool graph_is_real(const graph *g, value v) {
  const node *n = graph_node(g, v.node);
  return n->shape == SHAPE_BIVECTOR ? n->width == 6 : !graph_is_complex(g, v);
}

/* The sum of the legs' momenta, all taken as incoming. */
value graph_momentum(graph *g, unsigned legs);

/* A state kernel on the momentum of `legs`, as a new node of one state that holds all its output.
 * A part of it is then taken as a node of its own. */
value graph_state(graph *g, kernel k, unsigned legs, double mass, double decay_width);
value graph_part(graph *g, value whole, unsigned offset, shape s, unsigned width, unsigned legs);

/* Scalars of one state: a number that is not zero, and g_s. */
value graph_constant(graph *g, double _Complex number);
value graph_gs(graph *g);

/* A scalar on a leg of one or two states: 1 in that state, and 0 in the other. */
value graph_selector(graph *g, int leg, unsigned state);

/* Sums terms, which it reorders. */
value graph_sum(graph *g, term *terms, size_t count);
value graph_value(graph *g, term t);

/* `any` times a zero that stays a node, so that what is made of it goes on existing, with its flows
 * and channels. A sum drops such terms, unless it has no others. */
value graph_vanishing(graph *g, value any);

/* The same scalar, with an imaginary part even if that is zero. */
value graph_as_complex(graph *g, value scalar);

/* Terms. Each picks the cheapest kernel for real or complex operands. */
term term_scale(const graph *g, value scalar, value any);
term term_dot(const graph *g, value a, value b);
term term_bracket(const graph *g, value a, value b);
term term_slash(const graph *g, value vector, value spinor, bool spinor_is_right);
term term_current(const graph *g, value right, value left);
term term_triple(graph *g, value a, value b);
term term_wedge(const graph *g, value a, value b);
term term_dual(const graph *g, value bivector, value c);
/* A value as a term. One that is a single product is that product again. */
term term_again(graph *g, value any);
/* A product or a linear term, on other operands of the same shapes. */
term term_remade(const graph *g, const term *t, value a, value b);
/* A kernel that sums over states. `b` is `a` again for one with a single operand. */
term term_over_states(const graph *g, kernel k, value a, value b);

/* The sum of a scalar's squares over its states. */
term term_norm(const graph *g, value scalar);
/* A complex scalar as it is. A sum has only such terms, or none. */
term term_linear(const graph *g, value scalar);

static inline term term_times(double factor, term t) {
  t.coefficient *= factor;
  return t;
}

#endif
