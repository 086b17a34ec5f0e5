#include "matrix_elements/backends/cuda/runs.h"

#include <stdlib.h>
#include <string.h>

/* Cycles, as routine_call counts them. */
enum { RUN_COST = 100, LOAD_COST = 1500, FINISH_COST = 1500, WEIGHT_COST = 8 };

typedef struct costed_run {
  gpu_run run;
  unsigned cost;
} costed_run;

typedef struct level {
  LIST(costed_run) runs;
  double cost;
} level;

typedef struct writer {
  const task_graph *graph;
  const layout *layout;
  pool *pool;
  bool is_float;
  run_tables out;
  map known_details, known_lookups;
  level *levels;  /* from 0 to one past the layout's last */
  costed_run run; /* the one that is being filled */
  int32_t run_lookups[WARP_THREADS];
} writer;

/* ---- Records ---- */

static unsigned fitted(const writer *w, size_t value, size_t most, const char *what) {
  if (value > most)
    pool_fail(w->pool, FPE_ME_TOO_LARGE,
              "the process is too large for a GPU: a table's '%s' is %zu, and the limit is %zu",
              what, value, most);
  return (unsigned)value;
}

#define FIELD_PACK(field, word, first, bits)                                                       \
  record.words[word] |= fitted(w, fields.field, FIELD_MOST(bits), #field) << (first);

static gpu_record run_pack(const writer *w, gpu_run fields) {
  gpu_record record = {0};
  RUN_FIELDS(FIELD_PACK)
  return record;
}

static void term_add(writer *w, gpu_term fields, const unsigned strides[PATCH_AXES]) {
  gpu_record record = {0};
  fields.stride_0 = strides[0];
  fields.stride_1 = strides[1];
  fields.stride_2 = strides[2];
  TERM_FIELDS(FIELD_PACK)
  LIST_ADD(w->pool, w->out.terms, record);
}

/* ---- Terms ---- */

/* What each item needs to be told of a term, or of the result that follows the last. The caller
 * returns it to the pool. */
static int32_t *lookups_of(const writer *w, const routine_call *call, size_t term) {
  const task *t = call->task;
  const task_term *x = call->terms[term].term;
  const bool has_table =
      x && (term_is_product(t, x) || t->kernel == KERNEL_ROTATE || t->kernel == KERNEL_COLLECT);
  int32_t *lookups = pool_take(w->pool, call->items, sizeof *lookups), *next = lookups;
  for (unsigned cell = 0; cell < t->items; cell++)
    if (patch_starts_at(call->patch, cell))
      *next++ = has_table ? w->graph->indices.items[x->term.table + cell] : (int32_t)cell;
  return lookups;
}

static unsigned lookups_add(writer *w, const int32_t *lookups, unsigned count) {
  return LIST_INTERN(w->pool, w->out.lookups, &w->known_lookups, lookups, count);
}

static void term_write(writer *w, const task *t, const routine_term *x, unsigned next) {
  const flat_term *from = &x->term->term;
  unsigned operands[] = {0, t->kernel == KERNEL_SQUARE ? from->table : 0, from->c, from->d};
  if (t->kernel == KERNEL_ZERO) { /* which leaves the fewest different details */
    operands[2] = term_is_product(t, x->term) ? 0 : from->table;
    operands[3] = 0;
  }
  for (unsigned k = 0; k < x->term->operand_count; k++)
    operands[k] = layout_address(w->layout, x->term->operands[k]);
  gpu_detail detail = {{w->is_float ? 0 : from->coefficient.wide}, operands[2], operands[3]};
  if (w->is_float)
    detail.coefficient.narrow = (float)from->coefficient.wide;
  const unsigned known = LIST_INTERN(w->pool, w->out.details, &w->known_details, &detail, 1);
  term_add(
      w,
      (gpu_term){
          .a = operands[0], .b = operands[1], .next = next, .detail = known, .variant = x->variant},
      x->reach.strides);
}

static void terms_write(writer *w, const routine_call *call) {
  const task *t = call->task;
  const unsigned result = layout_address(w->layout, t->out);
  for (size_t i = 0; i < t->terms.count; i++) {
    unsigned next = result;
    if (t->kernel == KERNEL_ZERO) {
      int32_t *lookups = lookups_of(w, call, i + 1);
      next = lookups_add(w, lookups, call->items);
      pool_return(w->pool, lookups);
    }
    term_write(w, t, &call->terms[i], next);
  }
  if (t->kernel == KERNEL_ZERO)
    term_add(w, (gpu_term){.a = result}, call->patch.strides);
}

static void common_terms_write(writer *w) {
  const layout *l = w->layout;
  const unsigned no_strides[PATCH_AXES] = {0};
  const uint32_t nowhere = layout_address(l, (place){0});
  term_add(w, (gpu_term){.a = nowhere}, no_strides);
  term_add(w,
           (gpu_term){.a = layout_address(l, w->graph->helicity_weights),
                      .b = layout_address(l, w->graph->flow_weights),
                      .next = layout_address(l, w->graph->channel_weights)},
           no_strides);
}

/* ---- Runs ---- */

static void run_add(writer *w, unsigned at, costed_run run) {
  LIST_ADD(w->pool, w->levels[at].runs, run);
  w->levels[at].cost += run.cost;
}

static void run_finish(writer *w, unsigned at) {
  if (!w->run.run.items)
    return;
  w->run.run.lookups = lookups_add(w, w->run_lookups, w->run.run.items);
  run_add(w, at, w->run);
  w->run.run.items = 0;
}

static void call_write(writer *w, const routine_call *call, unsigned at) {
  gpu_run start = {.first_term = (unsigned)w->out.terms.count,
                   .routine = call->routine,
                   .task_items = call->items};
  terms_write(w, call);
  start.task_terms = (unsigned)w->out.terms.count - start.first_term;
  int32_t *lookups = lookups_of(w, call, 0);
  for (; start.first_item < call->items; start.first_item++) {
    if (!w->run.run.items)
      w->run = (costed_run){start, RUN_COST + call->cost};
    w->run_lookups[w->run.run.items++] = lookups[start.first_item];
    if (w->run.run.items == (unsigned)WARP_THREADS >> w->layout->event_shift)
      run_finish(w, at);
  }
  pool_return(w->pool, lookups);
}

typedef struct ranked_call {
  const routine_call *call;
  unsigned level;
} ranked_call;

#define ORDER_BY(a, b)                                                                             \
  if ((a) != (b))                                                                                  \
  return (a) < (b) ? -1 : 1

/* Tasks are alike if their items take one path through the kernel. Others would take turns in a
 * warp. */
static int compare_paths(const ranked_call *left, const ranked_call *right) {
  const routine_call *a = left->call, *b = right->call;
  ORDER_BY(left->level, right->level);
  ORDER_BY(a->routine, b->routine);
  ORDER_BY(a->items, b->items);
  ORDER_BY(a->task->terms.count, b->task->terms.count);
  for (size_t i = 0; i < a->task->terms.count; i++)
    ORDER_BY(a->terms[i].variant, b->terms[i].variant);
  return 0;
}

/* Of sums that are alike, the longest comes first, and so has the cost of its run. */
static int compare_ranks(const void *left, const void *right) {
  const routine_call *a = ((const ranked_call *)left)->call,
                     *b = ((const ranked_call *)right)->call;
  const int paths = compare_paths(left, right);
  ORDER_BY(paths, 0);
  ORDER_BY(b->cost, a->cost);
  return (int)(a - b);
}

static void calls_write(writer *w, const routine_book *book) {
  const size_t count = w->graph->tasks.count;
  ranked_call *order = pool_take(w->pool, count, sizeof *order);
  for (size_t i = 0; i < count; i++)
    order[i] = (ranked_call){&book->calls[i], w->layout->levels[i]};
  qsort(order, count, sizeof *order, compare_ranks);
  for (size_t i = 0; i < count; i++) {
    call_write(w, order[i].call, order[i].level);
    if (i + 1 == count || compare_paths(&order[i], &order[i + 1]))
      run_finish(w, order[i].level);
  }
  pool_return(w->pool, order);
}

static gpu_run common_run(unsigned which) {
  return (gpu_run){.first_term = which, .routine = which, .items = 1, .task_items = 1};
}

/* Puts an event's start or end in the longest of some levels, which it returns. */
static unsigned common_run_add(writer *w, unsigned which, unsigned cost, unsigned first,
                               unsigned last) {
  unsigned longest = first;
  for (unsigned at = first; at <= last; at++)
    longest = w->levels[at].cost > w->levels[longest].cost ? at : longest;
  run_add(w, longest, (costed_run){common_run(which), cost});
  return longest;
}

/* ---- Warps ---- */

typedef struct warp {
  LIST(gpu_run) runs;
  double cost; /* in this level */
} warp;

static const gpu_run idle = {.task_items = 1};

static int compare_costs(const void *left, const void *right) {
  const costed_run *a = left, *b = right;
  ORDER_BY(b->cost, a->cost);
  return memcmp(&a->run, &b->run, sizeof a->run);
}

/* The longest run that is left goes to the warp with the least to do. Every warp must come to the
 * barrier, so one without work gets an empty run. */
static void level_share(writer *w, level *l, warp *warps, size_t count) {
  qsort(l->runs.items, l->runs.count, sizeof *l->runs.items, compare_costs);
  double longest = 0;
  for (const costed_run *x = l->runs.items; x != l->runs.items + l->runs.count; x++) {
    warp *least = warps;
    for (size_t i = 1; i < count; i++)
      least = warps[i].cost < least->cost ? &warps[i] : least;
    LIST_ADD(w->pool, least->runs, x->run);
    least->cost += x->cost;
    longest = least->cost > longest ? least->cost : longest;
  }
  for (size_t i = 0; i < count; i++) {
    if (warps[i].cost == 0)
      LIST_ADD(w->pool, warps[i].runs, idle);
    warps[i].runs.items[warps[i].runs.count - 1].ends_level = true;
    warps[i].cost = 0;
  }
  w->out.levels++;
  w->out.cycles += longest;
}

static void levels_share(writer *w) {
  const size_t count = w->layout->threads / WARP_THREADS;
  warp *warps = pool_take(w->pool, count, sizeof *warps);
  for (unsigned turn = 0; turn < TURN_LEVELS; turn++)
    for (size_t i = 0; i < count; i++) {
      gpu_run alone = i ? idle : common_run(turn == TURN_LOAD ? ROUTINE_LOAD : ROUTINE_FINISH);
      alone.ends_level = true;
      LIST_ADD(w->pool, warps[i].runs, alone);
    }
  for (unsigned at = 0; at <= w->layout->level_count + 1; at++)
    if (w->levels[at].runs.count)
      level_share(w, &w->levels[at], warps, count);
  size_t turns = 0;
  for (size_t i = 0; i < count; i++)
    turns = warps[i].runs.count > turns ? warps[i].runs.count : turns;
  for (size_t turn = 0; turn < turns + 2; turn++)
    for (size_t i = 0; i < count; i++)
      LIST_ADD(w->pool, w->out.runs,
               run_pack(w, turn < warps[i].runs.count ? warps[i].runs.items[turn] : idle));
}

run_tables runs_build(const routine_book *book, const layout *l, gpu_shape shape,
                      fpe_me_precision precision) {
  pool *p = book->graph->pool;
  writer w = {.graph = book->graph,
              .layout = l,
              .pool = p,
              .is_float = precision == FPE_ME_FLOAT,
              .levels = pool_take(p, l->level_count + 2, sizeof *w.levels)};
  common_terms_write(&w);
  calls_write(&w, book);
  /* The last group's header must be free before the next group's takes its place. */
  const unsigned weights = (unsigned)(3 * shape.helicities + 2 * shape.flows + shape.channels);
  const unsigned finish = common_run_add(&w, ROUTINE_FINISH, FINISH_COST + WEIGHT_COST * weights, 0,
                                         l->first_result_level - 1);
  common_run_add(&w, ROUTINE_LOAD, LOAD_COST, 1 + larger(finish, l->last_input_level),
                 l->level_count + 1);
  levels_share(&w);
  return w.out;
}
