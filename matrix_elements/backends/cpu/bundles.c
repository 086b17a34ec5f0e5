#include "matrix_elements/backends/cpu/bundles.h"

#include "matrix_elements/backends/cpu/blocks.h"
#include "matrix_elements/backends/tasks.h"
#include "matrix_elements/plan/graph.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LANES = ROW_GRAIN, MAX_SLOTS = 1 << 26, PATTERN_GRAIN = CACHE_LINE / sizeof(int32_t) };

typedef struct placed_task {
  const task *task;
  unsigned level;
} placed_task;

typedef struct lane {
  const task *task;
  unsigned item;
} lane;

typedef struct bundler {
  pool *pool;
  const plan *plan;
  bundled_plan *out;
  unsigned lanes;
  task_graph graph;
  uint32_t *addresses; /* [buffer] */
  LIST(bundle) bundles;
  LIST(bundle_term) terms;
  LIST(block_term) block_terms;
  LIST(block_state) block_states;
  LIST(int32_t) offsets;
  LIST(double) numbers;
  LIST(operation) operations;
  LIST(uint32_t) tables;
  map patterns, number_lists;
} bundler;

static uint32_t address_of(const bundler *b, place at) {
  return b->addresses[at.buffer] + at.offset;
}

/* ---- Which tasks go together ---- */

static bool is_on_rows(const task *t) {
  return t->kernel == KERNEL_MIX || t->kernel == KERNEL_SQUARE;
}

/* All of a term that the lanes of a bundle must have in common. */
static uint64_t form_of(const task *t, const flat_term *x) {
  if (t->kernel == KERNEL_ROTATE)
    return (uint64_t)x->c << 32 | x->d;
  const bool is_sum = t->kernel == KERNEL_ZERO && !x->a_step;
  return (uint64_t)(is_sum ? x->table : 0) << 16 | (unsigned)x->kernel << 8 | x->is_upper;
}

#define ORDER(x, y)                                                                                \
  if ((x) != (y))                                                                                  \
  return (x) < (y) ? -1 : 1

static int compare_forms(const placed_task *a, const placed_task *b) {
  const task *x = a->task, *y = b->task;
  ORDER(a->level, b->level);
  ORDER(x->kernel, y->kernel);
  ORDER(x->width, y->width);
  ORDER(x->terms.count, y->terms.count);
  for (size_t i = 0; i < x->terms.count; i++)
    ORDER(form_of(x, &x->terms.items[i].term), form_of(y, &y->terms.items[i].term));
  return 0;
}

static int compare_tasks(const void *left, const void *right) {
  const placed_task *a = left, *b = right;
  const int order = compare_forms(a, b);
  return order ? order : (a->task > b->task) - (a->task < b->task);
}

/* ---- One bundle ---- */

/* Each lane's share of one term. */
typedef struct lane_terms {
  uint32_t slots[4][MAX_LANES];
  double numbers[3][MAX_LANES];
} lane_terms;

static spread spread_of(bundler *b, const uint32_t *slots) {
  int32_t offsets[PATTERN_GRAIN] = {0};
  for (unsigned i = 0; i < b->lanes; i++)
    offsets[i] = (int32_t)slots[i] - (int32_t)slots[0];
  return (spread){slots[0], SHARES_NOTHING,
                  LIST_INTERN(b->pool, b->offsets, &b->patterns, offsets, PATTERN_GRAIN)};
}

/* For `count` slots that are only read. */
static spread operand_spread(bundler *b, const uint32_t *slots, unsigned count) {
  struct {
    int64_t indices[PIECE_LANES];
    int32_t starts[PATTERN_GRAIN];
  } pattern = {0};
  const int32_t room = count < PIECE_SLOTS ? PIECE_SLOTS - (int32_t)count : 0;
  int pieces = 0;
  bool is_uniform = true;
  for (unsigned i = 0; i < b->lanes; i++) {
    const int32_t offset = (int32_t)slots[i] - (int32_t)slots[0];
    int piece = 0;
    while (piece < pieces &&
           (offset < pattern.starts[piece] || offset > pattern.starts[piece] + room))
      piece++;
    if (piece == pieces)
      pattern.starts[pieces++] = offset;
    pattern.indices[i] = piece * PIECE_SLOTS + offset - pattern.starts[piece];
    is_uniform &= offset == 0;
  }
  if (is_uniform || count == 0)
    return (spread){slots[0], SHARES_ALL, 0};
  if (b->lanes != PIECE_LANES || pieces > 4) {
    spread each = spread_of(b, slots);
    if (b->lanes == 4 && slots[0] == slots[2] && slots[1] == slots[3])
      each.sharing = SHARES_BY_TURNS;
    else if (b->lanes == 4 && slots[0] == slots[1] && slots[2] == slots[3])
      each.sharing = SHARES_IN_PAIRS;
    return each;
  }
  return (spread){
      slots[0], pieces > 2 ? SHARES_FOUR_PIECES : SHARES_TWO_PIECES,
      LIST_INTERN(b->pool, b->offsets, &b->patterns, &pattern, sizeof pattern / sizeof(int32_t))};
}

static void lane_read(const bundler *b, lane from, size_t index, unsigned i, lane_terms *out) {
  const task_term *x = &from.task->terms.items[index];
  for (unsigned k = 0; k < 4; k++)
    out->slots[k][i] = address_of(b, x->operands[k]);
  out->numbers[0][i] = x->term.coefficient.wide;
  if (from.task->kernel == KERNEL_COLLECT) {
    out->slots[0][i] += 2 * from.item;
    out->numbers[0][i] = b->plan->constants[x->term.d + from.item];
  } else if (from.task->kernel != KERNEL_ZERO) {
    out->numbers[1][i] = b->plan->constants[x->term.c];
    out->numbers[2][i] = b->plan->constants[x->term.c + 1];
  } else if (x->term.a_step) {
    const int32_t pair = b->graph.indices.items[x->term.table + from.item];
    if (pair == NO_PAIR) {
      out->numbers[0][i] = 0;
      return;
    }
    out->slots[0][i] += (uint32_t)(pair & PAIR_MASK) * x->term.a_step;
    out->slots[1][i] += (uint32_t)(pair >> PAIR_SHIFT) * x->term.b_step;
  }
}

static void term_add(bundler *b, const lane *lanes, size_t index) {
  const task *t = lanes->task;
  const flat_term *x = &t->terms.items[index].term;
  lane_terms all = {0};
  for (unsigned i = 0; i < b->lanes; i++)
    lane_read(b, lanes[i], index, i, &all);
  const bool is_state = t->kernel != KERNEL_ZERO && t->kernel != KERNEL_COLLECT;
  const unsigned states = t->kernel == KERNEL_ZERO && !x->a_step ? x->table : 1;
  if (states > UINT16_MAX)
    pool_fail(b->pool, FPE_ME_TOO_LARGE, "a sum has too many states");
  const kernel_traits *traits =
      kernel_traits_of(t->kernel == KERNEL_COLLECT ? KERNEL_COMBINE : x->kernel);
  for (int part = 0; part < (is_state ? 3 : x->kernel == KERNEL_TRIPLE ? 2 : 1); part++) {
    const bundle_term added = {
        operand_spread(b, all.slots[part ? 2 : 0], traits->a_slots),
        operand_spread(b, all.slots[part ? 3 : 1], traits->b_slots),
        LIST_INTERN(b->pool, b->numbers, &b->number_lists, all.numbers[part], b->lanes),
        x->kernel,
        x->is_upper,
        (uint16_t)states};
    LIST_ADD(b->pool, b->terms, added);
  }
}

static void bundle_add(bundler *b, const lane *lanes) {
  const task *t = lanes->task;
  const bool is_rotation = t->kernel == KERNEL_ROTATE;
  uint32_t slots[MAX_LANES];
  for (unsigned i = 0; i < b->lanes; i++) {
    const lane at = lanes[i];
    slots[i] = address_of(b, at.task->out);
    if (is_rotation || t->kernel == KERNEL_COLLECT)
      slots[i] += (uint32_t)b->graph.indices.items[at.task->terms.items->term.table + at.item];
    else
      slots[i] += at.item * t->width;
  }
  bundle added = {spread_of(b, slots), .kernel = (uint8_t)t->kernel, .width = (uint8_t)t->width};
  if (is_rotation) {
    added.width = (uint8_t)t->terms.items->term.c;
    added.corners = t->terms.items->term.d;
  } else if (t->terms.count <= UINT16_MAX) {
    added.term_count = (uint16_t)t->terms.count;
  } else {
    pool_fail(b->pool, FPE_ME_TOO_LARGE, "a sum has too many terms");
  }
  LIST_ADD(b->pool, b->bundles, added);
  for (size_t index = 0; index < added.term_count; index++)
    term_add(b, lanes, index);
}

/* ---- Whole tasks ---- */

static bool block_term_add(bundler *b, const task *t, size_t index) {
  const task_term *x = &t->terms.items[index];
  if (!KERNEL_HAS_BLOCKS(x->term.kernel))
    return false;
  for (unsigned item = 0; item < t->items; item++)
    if (b->graph.indices.items[x->term.table + item] == NO_PAIR)
      return false;
  const kernel_traits *traits = kernel_traits_of(x->term.kernel);
  const unsigned count = t->items / b->lanes;
  bundle_term bundles[BLOCK_SUMS];
  for (unsigned k = 0; k < count; k++) {
    lane_terms all;
    for (unsigned i = 0; i < b->lanes; i++)
      lane_read(b, (lane){t, k * b->lanes + i}, index, i, &all);
    bundles[k] =
        (bundle_term){operand_spread(b, all.slots[0], traits->a_slots),
                      operand_spread(b, all.slots[1], traits->b_slots), .kernel = x->term.kernel};
  }
  block_term added = {x->term.coefficient.wide,
                      (uint32_t)b->block_states.count,
                      {address_of(b, x->operands[2]), address_of(b, x->operands[3])},
                      .kernel = x->term.kernel,
                      .first_sum = (uint8_t)(x->term.is_upper * traits->out_slots)};
  block_state held[BLOCK_SUMS], passed[BLOCK_SUMS];
  if (!block_factorise(bundles, count, t->width, &added, held, passed))
    return false;
  for (unsigned i = 0; i < (unsigned)added.held_count + added.passed_count; i++)
    LIST_ADD(b->pool, b->block_states,
             i < added.held_count ? held[i] : passed[i - added.held_count]);
  LIST_ADD(b->pool, b->block_terms, added);
  return true;
}

/* Returns false, and adds nothing, if the task makes no block. */
static bool block_add(bundler *b, const task *t) {
  enum { LEAST_BUNDLES = 4, LEAST_TERMS = 2 };
  const unsigned count = t->items / b->lanes;
  if (t->kernel != KERNEL_ZERO || t->items % b->lanes || count < LEAST_BUNDLES ||
      t->terms.count < LEAST_TERMS || t->terms.count > UINT16_MAX || count * t->width > BLOCK_SUMS)
    return false;
  const size_t terms = b->block_terms.count, states = b->block_states.count;
  for (size_t index = 0; index < t->terms.count; index++)
    if (!block_term_add(b, t, index)) {
      b->block_terms.count = terms;
      b->block_states.count = states;
      return false;
    }
  LIST_ADD(b->pool, b->bundles,
           (bundle){{address_of(b, t->out), SHARES_NOTHING, 0},
                    .block_size = count,
                    .term_count = (uint16_t)t->terms.count,
                    .kernel = BUNDLE_IS_BLOCK,
                    .width = (uint8_t)t->width});
  return true;
}

/* The last bundle repeats its last item, so that no lane is ever empty or stale. */
static void group_add(bundler *b, const placed_task *first, const placed_task *end) {
  lane lanes[MAX_LANES];
  unsigned filled = 0;
  for (const placed_task *t = first; t != end; t++) {
    if (block_add(b, t->task))
      continue;
    for (unsigned item = 0; item < t->task->items; item++) {
      lanes[filled++] = (lane){t->task, item};
      if (filled == b->lanes)
        bundle_add(b, lanes);
      filled %= b->lanes;
    }
  }
  for (unsigned i = filled; filled && i < b->lanes; i++)
    lanes[i] = lanes[filled - 1];
  if (filled)
    bundle_add(b, lanes);
}

static void rows_add(bundler *b, const task *t) {
  const task_term *x = t->terms.items;
  operation op = {.kernel = (unsigned char)t->kernel, .b_count = t->items / b->lanes};
  if (t->kernel == KERNEL_SQUARE) {
    op.out = address_of(b, t->out) / b->lanes;
    op.a = address_of(b, x->operands[0]) / b->lanes;
    op.a_count = x->term.table;
    op.c = x->term.c / b->lanes;
    op.d = x->term.d;
  } else {
    op.a_count = (unsigned)t->terms.count;
    op.a_table = (unsigned)b->tables.count;
    op.b_table = op.a_table + op.a_count;
    for (unsigned i = 0; i < 2 * op.a_count; i++)
      LIST_ADD(b->pool, b->tables,
               address_of(b, x[i % op.a_count].operands[i / op.a_count]) / b->lanes);
  }
  LIST_ADD(b->pool, b->operations, op);
  LIST_ADD(b->pool, b->bundles, (bundle){.kernel = op.kernel});
}

/* ---- The plan ---- */

/* Every buffer has a place of its own, and one that holds rows starts on a register. */
static uint32_t buffers_place(bundler *b) {
  const task_graph *g = &b->graph;
  b->addresses = pool_take(b->pool, g->buffer_sizes.count, sizeof *b->addresses);
  size_t slots = 0;
  for (size_t i = 0; i < g->buffer_sizes.count; i++) {
    const size_t size = g->buffer_sizes.items[i], grain = size < ROW_GRAIN ? 4 : ROW_GRAIN;
    slots = (slots + grain - 1) / grain * grain;
    b->addresses[i] = (uint32_t)slots;
    if ((slots += size) > MAX_SLOTS)
      pool_fail(b->pool, FPE_ME_TOO_LARGE, "an event has over %d numbers", MAX_SLOTS);
  }
  return (uint32_t)slots + PIECE_SLOTS; /* a piece may be longer than what is taken from it */
}

static void *keep_aligned(bundler *b, const void *items, size_t bytes) {
  char *block = pool_move(b->pool, &b->out->plan.memory, pool_take(b->pool, bytes + CACHE_LINE, 1));
  return memcpy(block + -(uintptr_t)block % CACHE_LINE, items, bytes);
}

static void build(pool *scratch, void *argument) {
  bundler *b = argument;
  bundled_plan *out = b->out;
  b->pool = scratch;
  b->graph = tasks_build(scratch, b->plan);
  const task_graph *g = &b->graph;
  out->plan.slots = buffers_place(b);

  unsigned *levels = pool_take(scratch, g->tasks.count, sizeof *levels);
  tasks_level(g, 1, levels);
  placed_task *order = pool_take(scratch, g->tasks.count, sizeof *order);
  for (size_t i = 0; i < g->tasks.count; i++)
    order[i] = (placed_task){&g->tasks.items[i], levels[i]};
  qsort(order, g->tasks.count, sizeof *order, compare_tasks);
  for (const placed_task *t = order, *end = order + g->tasks.count, *next; t != end; t = next) {
    for (next = t + 1; next != end && !is_on_rows(t->task) && compare_forms(t, next) == 0;)
      next++;
    if (is_on_rows(t->task))
      rows_add(b, t->task);
    else
      group_add(b, t, next);
  }

  LIST_ADD(scratch, b->bundles, (bundle){.width = 0});
  pool *memory = &out->plan.memory;
  out->plan.helicity_weights = address_of(b, g->helicity_weights);
  out->plan.flow_weights = address_of(b, g->flow_weights);
  out->plan.channel_weights = address_of(b, g->channel_weights);
  out->plan.operations = pool_move(scratch, memory, b->operations.items);
  out->corners = b->plan->tables;
  out->plan.tables = pool_move(scratch, memory, b->tables.items);
  out->bundles = pool_move(scratch, memory, b->bundles.items);
  out->count = b->bundles.count - 1;
  out->terms = pool_move(scratch, memory, b->terms.items);
  out->block_terms = pool_move(scratch, memory, b->block_terms.items);
  out->block_states = pool_move(scratch, memory, b->block_states.items);
  out->offsets = keep_aligned(b, b->offsets.items, b->offsets.count * sizeof(int32_t));
  out->numbers = keep_aligned(b, b->numbers.items, b->numbers.count * sizeof(double));
}

fpe_me_code bundles_create(const plan *p, unsigned lanes, bundled_plan **out, fpe_me_error *error) {
  if (!(*out = malloc(sizeof **out)))
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  **out = (bundled_plan){.plan = plan_view(p)};
  const fpe_me_code code =
      pool_run(build, &(bundler){.plan = p, .out = *out, .lanes = lanes}, error);
  if (code != FPE_ME_OK) {
    bundles_destroy(*out);
    *out = NULL;
  }
  return code;
}

void bundles_destroy(bundled_plan *b) {
  if (b)
    pool_close(&b->plan.memory);
  free(b);
}
