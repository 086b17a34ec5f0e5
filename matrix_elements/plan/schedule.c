#include "matrix_elements/plan/schedule.h"

static pool *pool_of(const schedule *s) {
  return s->graph->pool;
}

void schedule_start(schedule *s, const graph *g) {
  *s = (schedule){g, .node_slots = pool_take(g->pool, g->nodes.count, sizeof *s->node_slots)};
  schedule_take(s, SLOT_MOMENTA + 4U * g->legs);
}

/* ---- Slots ---- */

uint32_t schedule_take(schedule *s, size_t slots) {
  if (slots == 0)
    return 0;
  if (slots > UINT32_MAX - s->slots)
    pool_fail(pool_of(s), FPE_ME_TOO_LARGE,
              "the process is too large: the limit is %u results for one event", UINT32_MAX);
  LIST_ADD(pool_of(s), s->buffers, (buffer){s->slots, (uint32_t)slots});
  return (s->slots += (uint32_t)slots) - (uint32_t)slots;
}

/* The node whose slots an operand is in, or NO_NODE for an input. */
static node_id storage_of(const schedule *s, node_id id) {
  return id == NO_NODE || graph_node(s->graph, id)->terms ? id : graph_node(s->graph, id)->owner;
}

static uint32_t slot_of(const schedule *s, node_id id) {
  if (id == NO_NODE)
    return 0;
  node_id storage = storage_of(s, id);
  return graph_node(s->graph, id)->offset + (storage == NO_NODE ? 0 : s->node_slots[storage]);
}

/* ---- Operations ---- */

void schedule_add(schedule *s, operation op, double flops) {
  LIST_ADD(pool_of(s), s->operations, op);
  s->flops += flops;
}

void schedule_zero(schedule *s, uint32_t first, uint32_t slots) {
  if (slots)
    schedule_add(s, (operation){.kernel = KERNEL_ZERO, .out = first, .a_count = slots}, 0);
}

unsigned schedule_stride(const schedule *s, unsigned legs, int leg) {
  return graph_states(s->graph, legs >> (leg + 1) << (leg + 1));
}

/* Where the states of a result go. */
typedef struct target {
  uint32_t slot;
  unsigned width, legs;
} target;

/* Where each state of an operand on `legs` falls in the target. With two parts, the real and the
 * imaginary part count as states of their own. */
static uint32_t offset_table(schedule *s, const target *out, unsigned legs, unsigned parts) {
  uint64_t key = (((uint64_t)out->legs << FPE_ME_MAX_LEGS | legs) << 8 | out->width) << 2 | parts;
  int32_t first = map_get(&s->offset_tables, key);
  if (first != MAP_ABSENT)
    return (uint32_t)first;
  first = (int32_t)s->tables.count;
  map_put(pool_of(s), &s->offset_tables, key, first);
  for (unsigned state = 0; state < graph_states(s->graph, legs); state++) {
    unsigned index = 0;
    for (int leg = 0; leg < s->graph->legs; leg++)
      if (legs >> leg & 1)
        index += state / schedule_stride(s, legs, leg) % s->graph->radix[leg] *
                 schedule_stride(s, out->legs, leg);
    for (unsigned part = 0; part < parts; part++)
      LIST_ADD(pool_of(s), s->tables, index * out->width + part * out->width / 2);
  }
  return (uint32_t)first;
}

/* Adds a product that takes `a_parts` and `b_parts` of each state of its operands. */
static void add_product(schedule *s, operation op, const term *t, const target *out,
                        unsigned a_parts, unsigned b_parts) {
  const node *a = graph_node(s->graph, t->operands[0]), *b = graph_node(s->graph, t->operands[1]);
  op.a_count = graph_states(s->graph, a->legs) * a_parts;
  op.b_count = graph_states(s->graph, b->legs) * b_parts;
  op.a_step = (unsigned char)(a->width / a_parts);
  op.b_step = (unsigned char)(b->width / b_parts);
  op.a_table = offset_table(s, out, a->legs, a_parts);
  op.b_table = offset_table(s, out, b->legs, b_parts);
  schedule_add(s, op, (double)kernel_traits_of(op.kernel)->flops * op.a_count * op.b_count);
}

static void add_products(schedule *s, operation op, const term *t, const target *out) {
  const kernel_traits *traits = kernel_traits_of(t->kernel);
  unsigned a_parts = graph_node(s->graph, t->operands[0])->width / traits->a_slots;
  unsigned b_parts = graph_node(s->graph, t->operands[1])->width / traits->b_slots;
  if (a_parts == 1 || b_parts == 1) {
    add_product(s, op, t, out, a_parts, b_parts);
    return;
  }
  /* Two complex operands of a real kernel: re(a) b, then i im(a) re(b), then -im(a) im(b). */
  add_product(s, op, t, out, 1, 2);
  op.accumulate = true;
  op.a += traits->a_slots;
  operation imaginary = op;
  imaginary.out += traits->out_slots;
  add_product(s, imaginary, t, out, 1, 1);
  op.b += traits->b_slots;
  op.coefficient = -op.coefficient;
  add_product(s, op, t, out, 1, 1);
}

static void add_term(schedule *s, const node *n, const term *t, double factor, bool accumulate,
                     const target *out) {
  const kernel_traits *traits = kernel_traits_of(t->kernel);
  operation op = {.kernel = t->kernel,
                  .accumulate = accumulate,
                  .out = out->slot,
                  .a = slot_of(s, t->operands[0]),
                  .b = slot_of(s, t->operands[1]),
                  .c = slot_of(s, t->operands[2]),
                  .d = slot_of(s, t->operands[3]),
                  .coefficient = factor * t->coefficient};
  switch (traits->kind) {
  case KIND_PRODUCT:
    add_products(s, op, t, out);
    break;
  case KIND_SUM:
    op.a_count = graph_slots(s->graph, t->operands[0]) / traits->a_slots;
    schedule_add(s, op, (double)traits->flops * op.a_count);
    break;
  default:
    op.c = (unsigned)s->constants.count;
    LIST_ADD(pool_of(s), s->constants, n->mass);
    LIST_ADD(pool_of(s), s->constants, n->decay_width);
    schedule_add(s, op, traits->flops);
    break;
  }
}

static void write_terms(schedule *s, const node *n, double factor, const target *out);

/* The operand of a node that only multiplies it by scalar legs, which are 1. Else NO_NODE. */
static node_id original_of(const graph *g, const node *n);

static bool is_one(const graph *g, node_id id) {
  const node *n = graph_node(g, id);
  if (!n->terms)
    return n->owner != NO_NODE && graph_node(g, n->owner)->terms->kernel == KERNEL_SCALAR_STATE;
  const node_id original = original_of(g, n);
  return original != NO_NODE && is_one(g, original);
}

static node_id original_of(const graph *g, const node *n) {
  const term *t = n->terms;
  if (n->term_count != 1 || t->coefficient != 1 || t->width != n->width ||
      t->kernel < KERNEL_SCALE_SCALAR || t->kernel > KERNEL_SCALE_FOUR)
    return NO_NODE;
  return is_one(g, t->operands[0])                                       ? t->operands[1]
         : t->kernel == KERNEL_SCALE_SCALAR && is_one(g, t->operands[1]) ? t->operands[0]
                                                                         : NO_NODE;
}

static void compute(schedule *s, node_id id) {
  if (id == NO_NODE || s->node_slots[id])
    return;
  const node *n = graph_node(s->graph, id);
  const node_id original = original_of(s->graph, n);
  if (original != NO_NODE) {
    compute(s, storage_of(s, original));
    s->node_slots[id] = slot_of(s, original);
    return;
  }
  s->node_slots[id] = schedule_take(s, graph_slots(s->graph, id));
  write_terms(s, n, 1, &(target){s->node_slots[id], n->width, n->legs});
  s->currents += n->legs && n->shape != SHAPE_SCALAR;
}

static void compute_operands(schedule *s, const term *t) {
  for (int k = 0; k < 4; k++)
    compute(s, storage_of(s, t->operands[k]));
}

/* Whether a back end may add two products up at once, if nothing comes between them. */
static bool go_together(const schedule *s, const term *first, const term *t) {
  const bool is_single = graph_states(s->graph, graph_node(s->graph, t->operands[0])->legs) == 1;
  if (t->kernel != first->kernel)
    return is_single && KERNEL_IS_SLASH(first->kernel); /* a propagator's mass */
  return is_single || t->kernel == KERNEL_SCALE_FOUR;
}

static void write_terms(schedule *s, const node *n, double factor, const target *out) {
  for (size_t i = 0; i < n->term_count; i++) {
    const term *t = &n->terms[i];
    compute_operands(s, t);
    if (i == 0 || t[-1].kernel != t->kernel)
      for (size_t k = i + 1; k < n->term_count && go_together(s, t, &n->terms[k]); k++)
        compute_operands(s, &n->terms[k]);
    bool starts_with_real_part = i == 0 && t->width < out->width;
    if (starts_with_real_part)
      schedule_zero(s, out->slot, out->width * graph_states(s->graph, out->legs));
    add_term(s, n, t, factor, i > 0 || starts_with_real_part, out);
  }
}

void schedule_write(schedule *s, value v, uint32_t out, unsigned width, unsigned legs) {
  target t = {out, width, legs};
  if (v.node == NO_NODE)
    schedule_zero(s, out, width * graph_states(s->graph, legs));
  else
    write_terms(s, graph_node(s->graph, v.node), v.factor, &t);
}
