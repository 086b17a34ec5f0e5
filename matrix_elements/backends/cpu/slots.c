/* A buffer gets its place at its first use. After its last, the place is free for the next buffer
 * of that size, which then finds it in the cache. */
#include "matrix_elements/backends/cpu/slots.h"

#include "matrix_elements/backends/cpu/followers.h"
#include "matrix_elements/plan/graph.h"

enum { MAX_SLOTS = 1 << 24 };

typedef struct placement {
  size_t uses;
  uint32_t first;     /* in the workspace; 0 until it has a place, and for the inputs */
  uint32_t home;      /* if not 0, it lies at this slot of another buffer */
  int32_t next_freed; /* of the same size */
} placement;

typedef struct allocator {
  pool *pool;
  plan *plan;
  placement *placements; /* [buffer] */
  map last_freed;        /* by size */
  uint32_t slots;
} allocator;

/* Each pass visits every slot that an operation names. The first counts a buffer's uses, and the
 * other two take turns on each operation, so that none writes where it still reads. */
typedef enum pass { COUNT, RELEASE, PLACE } pass;

static void slot_visit(allocator *a, uint32_t *slot, pass now) {
  const int32_t index = plan_buffer_of(a->plan, *slot);
  const buffer *b = &a->plan->buffers[index];
  placement *at = &a->placements[index];
  if (at->home) {
    *slot += at->home - b->first;
    slot_visit(a, slot, now);
  } else if (now == COUNT) {
    at->uses++;
  } else if (now == PLACE && index && !at->first) {
    const int32_t freed = map_get(&a->last_freed, b->size);
    if (freed > 0)
      map_put(a->pool, &a->last_freed, b->size, a->placements[freed].next_freed);
    else if (b->size > MAX_SLOTS - a->slots)
      pool_fail(a->pool, FPE_ME_TOO_LARGE,
                "the process is too large: the limit is %d numbers for one event", MAX_SLOTS);
    at->first = freed > 0 ? a->placements[freed].first : (a->slots += b->size) - b->size;
  } else if (now == RELEASE) {
    *slot += at->first - b->first;
    if (--at->uses == 0 && index) {
      at->next_freed = map_get(&a->last_freed, b->size);
      map_put(a->pool, &a->last_freed, b->size, index);
    }
  }
}

static void operation_visit(allocator *a, operation *op, pass now) {
  uint32_t *operands[] = {&op->out, &op->a, &op->b, &op->c, &op->d};
  for (int i = 0; i < (op->kernel == KERNEL_TRIPLE ? 5 : 3); i++)
    slot_visit(a, operands[i], now);
  const unsigned lists = op->kernel == KERNEL_MIX ? 2 : op->kernel == KERNEL_COMBINE;
  for (unsigned i = 0; i < lists * op->a_count; i++)
    slot_visit(a, &a->plan->tables[op->a_table + i], now);
}

/* Rows are mixed in place. The wait for a block's memory then passes during the first product. */
static void rows_place(allocator *a, const operation *mix) {
  const uint32_t *from = a->plan->tables + mix->a_table, *to = a->plan->tables + mix->b_table;
  for (unsigned i = 1; i < mix->a_count; i++)
    if (from[i] == from[0]) /* in a short orbit, some results share a place */
      return;
  for (unsigned i = 0; i < mix->a_count; i++)
    a->placements[plan_buffer_of(a->plan, from[i])].home = to[i];
}

/* Whether it is the first term of a norm or a density, which reads one node. */
static bool starts_own_sum(const operation *op) {
  return op->kernel < KERNEL_COMBINE && kernel_traits_of(op->kernel)->kind == KIND_SUM &&
         op->a == op->b && !op->accumulate;
}

/* The operations, with each channel's sum over an amplitude's node straight after that node, while
 * it is in the cache. A batch without channels then does these few too. */
static operation *sums_bring_forward(pool *scratch, plan *p) {
  const size_t count = p->operation_count, amplitudes = p->amplitude_operations;
  size_t *last_writers = pool_take(scratch, p->buffer_count, sizeof *last_writers);
  size_t *next = pool_take(scratch, count, sizeof *next); /* that is brought after it, or 0 */
  bool *is_brought = pool_take(scratch, count, sizeof *is_brought);
  for (size_t i = 0; i < count; i++)
    last_writers[plan_buffer_of(p, p->operations[i].out)] = i;
  for (size_t i = amplitudes; i < count; i++) {
    const operation *op = &p->operations[i];
    const size_t writer = last_writers[plan_buffer_of(p, op->a)];
    is_brought[i] = starts_own_sum(op) && writer < amplitudes;
    if (is_brought[i]) {
      next[i] = next[writer];
      next[writer] = i;
      p->amplitude_operations++;
    }
  }
  operation *sorted = pool_take(scratch, count, sizeof *sorted), *out = sorted;
  for (size_t i = 0; i < count; i++) {
    if (is_brought[i])
      continue;
    *out++ = p->operations[i];
    for (size_t k = next[i]; k; k = next[k])
      *out++ = p->operations[k];
  }
  return sorted;
}

static void allocate(pool *scratch, void *argument) {
  plan *p = argument;
  p->operations = pool_move(scratch, &p->memory, sums_bring_forward(scratch, p));
  followers_find(scratch, p);
  pool_move(scratch, &p->memory, p->tables);
  allocator a = {scratch, p, pool_take(scratch, p->buffer_count, sizeof(placement)),
                 .slots = p->buffers->size};
  operation *const end = p->operations + p->operation_count;
  for (const operation *op = p->operations; op != end; op++)
    if (op->kernel == KERNEL_MIX)
      rows_place(&a, op);
  uint32_t *results[] = {&p->helicity_weights, &p->flow_weights, &p->channel_weights};
  for (int i = 0; i < 3; i++)
    slot_visit(&a, results[i], COUNT);
  for (operation *op = p->operations; op != end; op++)
    operation_visit(&a, op, COUNT);
  for (operation *op = p->operations; op != end; op++) {
    operation_visit(&a, op, PLACE);
    operation_visit(&a, op, RELEASE);
  }
  for (int i = 0; i < 3; i++)
    slot_visit(&a, results[i], RELEASE);
  p->slots = a.slots;
}

fpe_me_code slots_allocate(const plan *p, plan *packed, fpe_me_error *error) {
  *packed = plan_view(p);
  return pool_run(allocate, packed, error);
}
