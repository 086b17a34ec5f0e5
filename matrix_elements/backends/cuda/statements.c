#include "matrix_elements/backends/cuda/statements.h"

#include "matrix_elements/plan/graph.h"

enum { SWEEPS = 4 }; /* an even number, after which little more is gained */

typedef struct slot {
  LIST(unsigned) readers, writers; /* statements */
  bool is_input, is_result;
  bool is_alive;
  unsigned users; /* that a sweep has not yet placed */
} slot;

typedef struct entry {
  statement statement;
  LIST(slot *) slots;    /* each once */
  LIST(unsigned) rivals; /* which write what it reads, or read what it writes */
  unsigned waits;        /* for how many of those, in a sweep */
  bool is_seen, is_placed;
} entry;

typedef struct orderer {
  const task_graph *graph;
  pool *pool;
  slot **buffers;
  LIST(entry) entries;
} orderer;

/* ---- Statements, and the slots that they use ---- */

static place moved(place at, unsigned slots) {
  return (place){at.buffer, at.offset + slots};
}

/* By the latest statement. */
static void slots_use(orderer *o, place first, unsigned count, int kind) {
  const unsigned index = (unsigned)o->entries.count - 1;
  entry *n = &o->entries.items[index];
  for (slot *s = o->buffers[first.buffer] + first.offset; count--; s++) {
    if (kind != WRITES)
      LIST_ADD(o->pool, s->readers, index);
    if (kind != READS)
      LIST_ADD(o->pool, s->writers, index);
    bool is_new = true;
    for (size_t i = 0; i < n->slots.count; i++)
      is_new &= n->slots.items[i] != s;
    if (is_new)
      LIST_ADD(o->pool, n->slots, s);
  }
}

static void term_split(orderer *o, const task *t, const task_term *x, unsigned item) {
  const flat_term *f = &x->term;
  const kernel_traits *traits = kernel_traits_of(f->kernel);
  const int32_t pair = f->a_step ? o->graph->indices.items[f->table + item] : 0;
  if (pair == NO_PAIR)
    return;
  for (unsigned state = 0; state < (f->a_step ? 1 : f->table); state++) {
    const statement p = {
        t,
        item,
        x,
        moved(t->out, item * t->width + f->is_upper * traits->out_slots),
        moved(x->operands[0], (pair & PAIR_MASK) * f->a_step + state * traits->a_slots),
        moved(x->operands[1], (pair >> PAIR_SHIFT) * f->b_step + state * traits->b_slots)};
    LIST_ADD(o->pool, o->entries, (entry){.statement = p});
    slots_use(o, p.a, traits->a_slots, READS);
    slots_use(o, p.b, traits->b_slots, READS);
    for (unsigned k = 2; k < x->operand_count; k++)
      slots_use(o, x->operands[k], 4, READS);
    slots_use(o, p.out, traits->out_slots, WRITES);
  }
}

static void item_split(orderer *o, const task *t, unsigned item) {
  const task_term *x = t->terms.items;
  const int32_t *indices = o->graph->indices.items;
  if (t->kernel == KERNEL_ZERO) {
    for (size_t i = 0; i < t->terms.count; i++)
      term_split(o, t, &x[i], item);
    return;
  }
  LIST_ADD(o->pool, o->entries, (entry){.statement = {.task = t, .item = item, .term = x}});
  switch (t->kernel) {
  case KERNEL_ROTATE:
    for (unsigned k = 0; k < x->term.c; k++)
      slots_use(o, moved(t->out, indices[x->term.table + item] + indices[x->term.d + k]), 2,
                UPDATES);
    break;
  case KERNEL_MIX:
    for (size_t i = 0; i < t->terms.count; i++) {
      slots_use(o, moved(x[i].operands[0], item), 1, READS);
      slots_use(o, moved(x[i].operands[1], item), 1, WRITES);
    }
    break;
  case KERNEL_SQUARE:
    for (unsigned row = 0; row < x->term.table; row++)
      slots_use(o, moved(x->operands[0], row * x->term.c + item), 1, READS);
    slots_use(o, moved(t->out, item), 1, WRITES);
    break;
  case KERNEL_COLLECT:
    for (size_t i = 0; i < t->terms.count; i++)
      slots_use(o, moved(x[i].operands[0], 2 * item), 2, READS);
    slots_use(o, moved(t->out, indices[x->term.table + item]), 1, WRITES);
    break;
  default:
    slots_use(o, x->operands[0], 4, READS);
    slots_use(o, t->out, kernel_traits_of(t->kernel)->out_slots, WRITES);
  }
}

#define FOR_EACH_SLOT(o, s)                                                                        \
  for (size_t which = 0; which < (o)->graph->buffer_sizes.count; which++)                          \
    for (slot *s = (o)->buffers[which]; /* NOLINT(bugprone-macro-parentheses) */                   \
         (s) != (o)->buffers[which] + (o)->graph->buffer_sizes.items[which]; (s)++)

static void rivals_find(orderer *o) {
  const task_graph *g = o->graph;
  FOR_EACH_SLOT(o, s) {
    s->is_input = which == 0;
    s->is_result = (int32_t)which == g->helicity_weights.buffer ||
                   (int32_t)which == g->flow_weights.buffer ||
                   (int32_t)which == g->channel_weights.buffer;
    for (size_t i = 0; i < s->readers.count * s->writers.count; i++) {
      const unsigned reader = s->readers.items[i / s->writers.count];
      const unsigned writer = s->writers.items[i % s->writers.count];
      if (reader == writer)
        continue;
      LIST_ADD(o->pool, o->entries.items[reader].rivals, writer);
      LIST_ADD(o->pool, o->entries.items[writer].rivals, reader);
    }
  }
}

/* ---- Sweeps ----
 *
 * A slot is alive from its first use to its last, whichever way time runs. A sweep keeps an order,
 * but brings forward each statement that can run and leaves no more slots alive than it found. Then
 * it reverses the order, so the next sweep holds back the statements that start lives. */

static bool dies(const slot *s, bool is_backward) {
  return s->users == 1 && !(is_backward ? s->is_input : s->is_result);
}

static bool is_free(const entry *n, bool is_backward) {
  if (n->is_placed || n->waits)
    return false;
  int growth = 0;
  for (size_t i = 0; i < n->slots.count; i++)
    growth += !n->slots.items[i]->is_alive - dies(n->slots.items[i], is_backward);
  return growth <= 0;
}

static void sweep_start(orderer *o, entry *const *order, bool is_backward) {
  FOR_EACH_SLOT(o, s) s->is_alive = is_backward ? s->is_result : s->is_input;
  for (size_t i = 0; i < o->entries.count; i++)
    order[i]->is_seen = order[i]->is_placed = false;
  for (size_t i = 0; i < o->entries.count; i++) {
    entry *n = order[i];
    n->is_seen = true;
    n->waits = 0;
    for (size_t k = 0; k < n->rivals.count; k++)
      n->waits += o->entries.items[n->rivals.items[k]].is_seen;
    for (size_t k = 0; k < n->slots.count; k++)
      n->slots.items[k]->users++;
  }
}

static entry **sweep(orderer *o, entry *const *order, bool is_backward) {
  const size_t count = o->entries.count;
  entry **reversed = pool_take(o->pool, count, sizeof(entry *));
  sweep_start(o, order, is_backward);
  for (size_t left = count, first = 0; left;) {
    while (order[first]->is_placed)
      first++;
    size_t chosen = first;
    while (chosen < count && !is_free(order[chosen], is_backward))
      chosen++;
    entry *n = reversed[--left] = order[chosen < count ? chosen : first];
    n->is_placed = true;
    for (size_t k = 0; k < n->rivals.count; k++)
      o->entries.items[n->rivals.items[k]].waits--;
    for (size_t k = 0; k < n->slots.count; k++) {
      n->slots.items[k]->is_alive = true;
      n->slots.items[k]->users--;
    }
  }
  return reversed;
}

statement_list statements_order(const task_graph *g) {
  orderer o = {g, g->pool, pool_take(g->pool, g->buffer_sizes.count, sizeof(slot *)), {0}};
  for (size_t i = 0; i < g->buffer_sizes.count; i++)
    o.buffers[i] = pool_take(g->pool, g->buffer_sizes.items[i], sizeof(slot));
  for (size_t i = 0; i < g->tasks.count; i++)
    for (unsigned item = 0; item < g->tasks.items[i].items; item++)
      item_split(&o, &g->tasks.items[i], item);
  statement_list statements = {0};
  if (!o.entries.count)
    return statements;
  rivals_find(&o);
  entry **order = pool_take(g->pool, o.entries.count, sizeof(entry *));
  for (size_t i = 0; i < o.entries.count; i++)
    order[i] = &o.entries.items[i];
  for (int i = 0; i < SWEEPS; i++)
    order = sweep(&o, order, i % 2);
  for (size_t i = 0; i < o.entries.count; i++)
    LIST_ADD(g->pool, statements, order[i]->statement);
  return statements;
}
