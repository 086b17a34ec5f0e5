#include "matrix_elements/backends/tasks.h"

#include "matrix_elements/plan/graph.h"

#include <string.h>

typedef struct builder {
  const plan *plan;
  task_graph graph;
  int32_t *open_tasks; /* [buffer]: its latest task, while more terms may join that */
  LIST(size_t) ends;   /* [task]: its last operation */
  LIST(place) squares; /* each block's, until they are collected */
  map pair_tables;
} builder;

static _Noreturn void unsupported(const builder *b, const char *what) {
  pool_fail(b->graph.pool, FPE_ME_UNSUPPORTED, "tasks cannot be made of a plan that %s", what);
}

/* ---- Buffers ---- */

static place place_of(const builder *b, uint32_t slot) {
  const int32_t index = plan_buffer_of(b->plan, slot);
  return (place){index, slot - b->plan->buffers[index].first};
}

static place slots_use(builder *b, task *t, uint32_t first, int kind, uint32_t changed) {
  const place at = place_of(b, first);
  b->open_tasks[at.buffer] = NO_TASK;
  LIST_ADD(b->graph.pool, t->accesses, (buffer_access){at.buffer, kind, changed});
  return at;
}

static place slots_read(builder *b, task *t, uint32_t first) {
  return slots_use(b, t, first, READS, 0);
}

static place slots_write(builder *b, task *t, uint32_t first, uint32_t count) {
  return slots_use(b, t, first, WRITES, count);
}

/* ---- Tasks ---- */

static task *task_add(builder *b, const operation *op, kernel k, unsigned items) {
  LIST_ADD(b->graph.pool, b->graph.tasks, (task){.kernel = k, .items = items, .width = 1});
  LIST_ADD(b->graph.pool, b->ends, (size_t)(op - b->plan->operations));
  return &b->graph.tasks.items[b->graph.tasks.count - 1];
}

static task_term term_of(const operation *op, unsigned table, unsigned operand_count) {
  return (task_term){.term = {.kernel = op->kernel,
                              .table = table,
                              .coefficient.wide = op->coefficient,
                              .c = op->c,
                              .d = op->d},
                     .operand_count = operand_count};
}

static uint32_t table_max(const builder *b, unsigned table, unsigned count) {
  uint32_t largest = 0;
  for (const uint32_t *x = b->plan->tables + table; count--; x++)
    largest = *x > largest ? *x : largest;
  return largest;
}

/* The task that adds up `count` slots from op->out. Until it is finished, its items are slots. */
static task *cells_task(builder *b, const operation *op, uint32_t count, bool is_sum) {
  if (!op->accumulate) {
    task *t = task_add(b, op, KERNEL_ZERO, count);
    t->out = slots_write(b, t, op->out, count);
    b->open_tasks[t->out.buffer] = (int32_t)b->graph.tasks.count - 1;
    return t;
  }
  const place out = place_of(b, op->out);
  const int32_t index = b->open_tasks[out.buffer];
  task *t = index == NO_TASK ? NULL : &b->graph.tasks.items[index];
  if (!t || (is_sum ? count != t->items : out.offset + count > t->out.offset + t->items))
    unsupported(b, "adds to a result that is already in use, or to more than one");
  b->ends.items[index] = (size_t)(op - b->plan->operations);
  return t;
}

/* A product's `table` is the index of its operation until the task's width is known. */
static void product_add(builder *b, const operation *op) {
  const kernel_traits *traits = kernel_traits_of(op->kernel);
  uint32_t count = table_max(b, op->a_table, op->a_count) + table_max(b, op->b_table, op->b_count) +
                   traits->out_slots;
  if (!op->accumulate && count != op->a_count * op->b_count * traits->out_slots)
    unsupported(b, "leaves gaps in a current");
  task *t = cells_task(b, op, count, false);
  task_term x = term_of(op, (unsigned)(op - b->plan->operations), 2);
  x.term.a_step = op->a_step;
  x.term.b_step = op->b_step;
  x.operands[0] = slots_read(b, t, op->a);
  x.operands[1] = slots_read(b, t, op->b);
  for (; op->kernel == KERNEL_TRIPLE && x.operand_count < 4; x.operand_count++)
    x.operands[x.operand_count] = slots_read(b, t, x.operand_count == 2 ? op->c : op->d);
  LIST_ADD(b->graph.pool, t->terms, x);
  t->width = traits->out_slots > t->width ? traits->out_slots : t->width;
  t->flops += (double)traits->flops * op->a_count * op->b_count;
}

/* Each term is like a product whose first operand's states are the cells. */
static void combination_add(builder *b, const operation *op) {
  task *t = cells_task(b, op, op->b_count, false);
  t->width = kernel_traits_of(op->kernel)->out_slots;
  for (unsigned k = 0; k < op->a_count; k++) {
    task_term x = term_of(op, (unsigned)(op - b->plan->operations), 1);
    x.term.a_step = (unsigned char)t->width;
    x.term.coefficient.wide = b->plan->constants[op->d + k];
    x.operands[0] = slots_read(b, t, b->plan->tables[op->a_table + k]);
    LIST_ADD(b->graph.pool, t->terms, x);
  }
  t->flops = 2.0 * op->a_count * op->b_count;
}

static void sum_add(builder *b, const operation *op) {
  const kernel_traits *traits = kernel_traits_of(op->kernel);
  task *t = cells_task(b, op, traits->out_slots, true);
  task_term x = term_of(op, op->a_count, 2);
  x.operands[0] = slots_read(b, t, op->a);
  x.operands[1] = slots_read(b, t, op->b);
  LIST_ADD(b->graph.pool, t->terms, x);
  t->width = traits->out_slots;
  t->flops += (double)traits->flops * op->a_count;
}

/* Its second operand is the input slots. */
static void state_add(builder *b, const operation *op) {
  const kernel_traits *traits = kernel_traits_of(op->kernel);
  task *t = task_add(b, op, op->kernel, 1);
  task_term x = term_of(op, 0, 2);
  x.operands[0] = slots_read(b, t, op->a);
  x.operands[1] = slots_read(b, t, 0);
  LIST_ADD(b->graph.pool, t->terms, x);
  t->out = slots_write(b, t, op->out, traits->out_slots);
  t->flops = traits->flops;
}

/* Its term has the number of corners in `c`, and where their offsets start in `d`. */
static void rotation_add(builder *b, const operation *op) {
  task *t = task_add(b, op, op->kernel, op->a_count);
  task_term x = term_of(op, op->a_table, 0);
  x.term.c = 1U << op->b_count;
  x.term.d = op->b_table;
  const uint32_t reach = table_max(b, op->b_table, x.term.c) + 2;
  t->out = slots_use(b, t, op->out, UPDATES, table_max(b, op->a_table, op->a_count) + reach);
  LIST_ADD(b->graph.pool, t->terms, x);
  t->flops = 2.0 * op->b_count * x.term.c * op->a_count;
}

/* A term for each row, from its first operand to its second. */
static void mix_add(builder *b, const operation *op) {
  const uint32_t *from = b->plan->tables + op->a_table, *to = b->plan->tables + op->b_table;
  task *t = task_add(b, op, KERNEL_MIX, op->b_count);
  for (unsigned row = 0; row < op->a_count; row++) {
    task_term x = term_of(op, 0, 2);
    x.operands[0] = slots_read(b, t, from[row]);
    LIST_ADD(b->graph.pool, t->terms, x);
  }
  for (unsigned row = 0; row < op->a_count; row++)
    t->terms.items[row].operands[1] = slots_write(b, t, to[row], op->b_count);
  t->flops = 4.0 * op->a_count * op->b_count;
}

/* Each block gets a row of its own, so that all are squared at once. */
static void square_add(builder *b, const operation *op) {
  task *t = task_add(b, op, KERNEL_SQUARE, op->b_count);
  task_term x = term_of(op, op->a_count, 1);
  x.operands[0] = slots_read(b, t, op->a);
  LIST_ADD(b->graph.pool, t->terms, x);
  t->out = op->accumulate ? (place){(int32_t)b->graph.buffer_sizes.count, 0} : place_of(b, op->out);
  if (op->accumulate)
    LIST_ADD(b->graph.pool, b->graph.buffer_sizes, op->b_count);
  LIST_ADD(b->graph.pool, t->accesses, (buffer_access){t->out.buffer, WRITES, op->b_count});
  t->flops = (double)op->b_count * op->a_count * (op->a_count + 3);
  LIST_ADD(b->graph.pool, b->squares, t->out);
}

/* A term for each block. */
static void collect_add(builder *b, const operation *op) {
  task *t = task_add(b, op, KERNEL_COLLECT, op->a_count);
  for (size_t i = 0; i < b->squares.count; i++) {
    task_term x = term_of(op, op->a_table, 1);
    x.operands[0] = b->squares.items[i];
    LIST_ADD(b->graph.pool, t->accesses, (buffer_access){x.operands[0].buffer, READS, 0});
    LIST_ADD(b->graph.pool, t->terms, x);
  }
  t->out = slots_write(b, t, op->out, table_max(b, op->a_table, op->a_count) + 1);
  t->flops = 2.0 * op->a_count * (double)b->squares.count;
}

static void operation_add(builder *b, const operation *op) {
#define CASE(KERNEL, ...) case KERNEL_##KERNEL:
  switch ((kernel)op->kernel) {
    PRODUCT_KERNELS(CASE)
    product_add(b, op);
    break;
    SUM_KERNELS(CASE)
    sum_add(b, op);
    break;
    STATE_KERNELS(CASE)
    state_add(b, op);
    break;
  case KERNEL_COMBINE:
    combination_add(b, op);
    break;
  case KERNEL_ZERO:
    cells_task(b, op, op->a_count, false);
    break;
  case KERNEL_ROTATE:
    rotation_add(b, op);
    break;
  case KERNEL_MIX:
    mix_add(b, op);
    break;
  case KERNEL_SQUARE:
    square_add(b, op);
    break;
  case KERNEL_COLLECT:
    collect_add(b, op);
    break;
  default:
    unsupported(b, "has an operation that it does not know");
  }
}

/* ---- Cells ---- */

/* Lists the pair of states that adds to one half of each cell. Returns whether there is any. */
static bool pairs_find(const builder *b, const task *t, const operation *op, bool is_upper,
                       int32_t *pairs) {
  const uint32_t *tables = b->plan->tables, half = kernel_traits_of(op->kernel)->out_slots;
  const uint32_t start = place_of(b, op->out).offset - t->out.offset;
  bool found = false;
  for (unsigned cell = 0; cell < t->items; cell++)
    pairs[cell] = op->kernel == KERNEL_COMBINE ? (int32_t)cell : NO_PAIR;
  if (op->kernel == KERNEL_COMBINE)
    return !is_upper;
  for (unsigned i = 0; i < op->a_count; i++)
    for (unsigned j = 0; j < op->b_count; j++) {
      uint32_t offset = start + tables[op->a_table + i] + tables[op->b_table + j];
      uint32_t within = offset % t->width;
      if (offset >= t->items * t->width || (within && (within != half || t->width != 2 * half)))
        unsupported(b, "has terms of unrelated sizes in one current");
      if ((within != 0) == is_upper) {
        pairs[offset / t->width] = (int32_t)(i | j << PAIR_SHIFT);
        found = true;
      }
    }
  return found;
}

/* Turns each product from where its pairs go into where each cell's pair comes from. */
static void cells_finish(builder *b, task *t) {
  const task_term *terms = t->terms.items, *end = terms + t->terms.count;
  t->items /= t->width;
  if (t->items > PAIR_MASK / 2 && terms != end) /* no operand has more states than its result */
    unsupported(b, "has a current of over 32767 states");
  int32_t *pairs = pool_take(b->graph.pool, t->items, sizeof *pairs);
  memset(&t->terms, 0, sizeof t->terms);
  for (; terms != end; terms++) {
    task_term x = *terms;
    if (!x.term.a_step) {
      LIST_ADD(b->graph.pool, t->terms, x);
      continue;
    }
    for (x.term.is_upper = 0; x.term.is_upper < 2; x.term.is_upper++)
      if (pairs_find(b, t, &b->plan->operations[terms->term.table], x.term.is_upper, pairs)) {
        x.term.table =
            LIST_INTERN(b->graph.pool, b->graph.indices, &b->pair_tables, pairs, t->items);
        LIST_ADD(b->graph.pool, t->terms, x);
      }
  }
  pool_return(b->graph.pool, pairs);
}

/* ---- The graph ---- */

/* A task runs where its last term stood. */
static void tasks_order(builder *b) {
  task_graph *g = &b->graph;
  task *sparse = pool_take(g->pool, b->plan->operation_count, sizeof *sparse);
  for (size_t i = 0; i < g->tasks.count; i++)
    sparse[b->ends.items[i]] = g->tasks.items[i];
  for (size_t i = 0, count = 0; i < b->plan->operation_count; i++)
    if (sparse[i].items)
      g->tasks.items[count++] = sparse[i];
  pool_return(g->pool, sparse);
}

task_graph tasks_build(pool *scratch, const plan *p) {
  builder b = {.plan = p, .graph.pool = scratch};
  task_graph *g = &b.graph;
  b.open_tasks = pool_take(scratch, p->buffer_count, sizeof *b.open_tasks);
  for (size_t i = 0; i < p->buffer_count; i++) {
    b.open_tasks[i] = NO_TASK;
    LIST_ADD(scratch, g->buffer_sizes, p->buffers[i].size);
  }
  for (size_t i = 0; i < p->table_length; i++)
    LIST_ADD(scratch, g->indices, (int32_t)p->tables[i]);

  for (size_t i = 0; i < p->operation_count; i++)
    operation_add(&b, &p->operations[i]);
  g->helicity_weights = place_of(&b, p->helicity_weights);
  g->flow_weights = place_of(&b, p->flow_weights);
  g->channel_weights = place_of(&b, p->channel_weights);

  for (size_t i = 0; i < g->tasks.count; i++)
    if (g->tasks.items[i].kernel == KERNEL_ZERO)
      cells_finish(&b, &g->tasks.items[i]);
  tasks_order(&b);
  return *g;
}

unsigned tasks_level(const task_graph *g, unsigned spread, unsigned *levels) {
  unsigned highest = 0;
  struct {
    unsigned written, used;
  } *buffers = pool_take(g->pool, g->buffer_sizes.count, sizeof *buffers);
  for (size_t i = 0; i < g->tasks.count; i++) {
    const task *t = &g->tasks.items[i];
    const buffer_access *end = t->accesses.items + t->accesses.count;
    unsigned level = (unsigned)(i * spread / g->tasks.count);
    for (const buffer_access *x = t->accesses.items; x != end; x++)
      if (x->kind != WRITES)
        level =
            larger(level, x->kind == READS ? buffers[x->buffer].written : buffers[x->buffer].used);
    levels[i] = ++level;
    highest = larger(highest, level);
    for (const buffer_access *x = t->accesses.items; x != end; x++) {
      buffers[x->buffer].used = larger(buffers[x->buffer].used, level);
      buffers[x->buffer].written = larger(buffers[x->buffer].written, x->kind == READS ? 0 : level);
    }
  }
  pool_return(g->pool, buffers);
  return highest;
}
