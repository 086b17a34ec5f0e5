#include "matrix_elements/backends/cuda/runs.h"

#include <fpe/robust.h>
#include <stdlib.h>

typedef struct writer {
  const task_graph *graph;
  const layout *layout;
  pool *pool;
  bool is_float;
  unsigned run_items, round_runs;
  run_tables out;
  map known_details, known_lookups, known_corners;
  LIST(gpu_run) level; /* its runs so far */
  gpu_run run;         /* the one that is being filled */
  gpu_lookup run_lookups[WARP_THREADS + 1];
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

static void run_add(writer *w, gpu_run fields) {
  gpu_record record = {0};
  RUN_FIELDS(FIELD_PACK)
  LIST_ADD(w->pool, w->out.runs, record);
}

static void term_add(writer *w, gpu_term fields) {
  gpu_record record = {0};
  TERM_FIELDS(FIELD_PACK)
  LIST_ADD(w->pool, w->out.terms, record);
}

static unsigned detail_add(writer *w, gpu_detail fields) {
  gpu_record record = {0};
  DETAIL_FIELDS(FIELD_PACK)
  return LIST_INTERN(w->pool, w->out.details, &w->known_details, &record, 1);
}

/* ---- Lookups ---- */

static bool is_product(const task *t, const task_term *x) {
  return t->kernel == KERNEL_ZERO && x->term.a_step;
}

static bool has_only_products(const task *t) {
  for (size_t i = 0; i < t->terms.count; i++)
    if (!is_product(t, &t->terms.items[i]))
      return false;
  return true;
}

/* The bits that a product's pairs need for the states of `a`. */
static unsigned a_bits_of(const writer *w, const task *t, const task_term *x) {
  unsigned all = 0;
  for (unsigned i = 0; is_product(t, x) && i < t->items; i++) {
    const int32_t pair = w->graph->indices.items[x->term.table + i];
    all |= pair == NO_PAIR ? 0 : pair & PAIR_MASK;
  }
  return all ? 32 - (unsigned)__builtin_clz(all) : 0;
}

/* Has room for the last word's other half. The caller returns it to the pool. */
static gpu_lookup *lookups_of(const writer *w, const task *t, const task_term *x) {
  gpu_lookup *lookups = pool_take(w->pool, t->items + 1, sizeof *lookups);
  if (!is_product(t, x) && t->kernel != KERNEL_ROTATE && t->kernel != KERNEL_COLLECT)
    return lookups;
  const unsigned a_bits = a_bits_of(w, t, x);
  for (unsigned i = 0; i < t->items; i++) {
    const int32_t index = w->graph->indices.items[x->term.table + i];
    const size_t value = is_product(t, x)
                             ? (index & PAIR_MASK) | (size_t)(index >> PAIR_SHIFT) << a_bits
                             : (size_t)index;
    lookups[i] = index == NO_PAIR ? NO_LOOKUP : fitted(w, value, NO_LOOKUP - 1, "state");
  }
  return lookups;
}

static unsigned lookups_add(writer *w, gpu_lookup *lookups, unsigned count) {
  lookups[count] = 0;
  return 2 * LIST_INTERN(w->pool, w->out.lookups, &w->known_lookups, lookups, (count + 1) / 2);
}

/* ---- Terms ---- */

static void term_write(writer *w, const task *t, const task_term *x, unsigned next) {
  const flat_term *from = &x->term;
  unsigned operands[] = {0, 0, from->c, from->d};
  if (t->kernel == KERNEL_ZERO) { /* which leaves the fewest different details */
    operands[2] = is_product(t, x) ? 0 : from->table;
    operands[3] = 0;
  } else if (t->kernel == KERNEL_SQUARE) {
    operands[1] = from->table;
  } else if (t->kernel == KERNEL_ROTATE) {
    operands[1] = LIST_INTERN(w->pool, w->out.corners, &w->known_corners,
                              w->graph->indices.items + from->d, from->c);
    operands[3] = 0;
  }
  for (unsigned k = 0; k < x->operand_count; k++)
    operands[k] = layout_address(w->layout, x->operands[k]);
  const double coefficient = from->coefficient.wide;
  const uint64_t bits = w->is_float ? fpe_to_bitsf((float)coefficient) : fpe_to_bits(coefficient);
  const gpu_detail detail = {(unsigned)bits, (unsigned)(bits >> 32), operands[2], operands[3]};
  term_add(w, (gpu_term){.a = operands[0],
                         .a_step = from->a_step,
                         .b = operands[1],
                         .b_step = from->b_step,
                         .next = next,
                         .kernel = from->kernel,
                         .is_upper = from->is_upper,
                         .detail = detail_add(w, detail),
                         .a_bits = a_bits_of(w, t, x)});
}

static void terms_write(writer *w, const task *t) {
  for (size_t i = 0; i < t->terms.count; i++) {
    unsigned next = layout_address(w->layout, t->out);
    if (t->kernel == KERNEL_ZERO && i + 1 < t->terms.count) {
      gpu_lookup *lookups = lookups_of(w, t, &t->terms.items[i + 1]);
      next = lookups_add(w, lookups, t->items);
      pool_return(w->pool, lookups);
    }
    term_write(w, t, &t->terms.items[i], next);
  }
}

/* ---- Runs ---- */

static void run_finish(writer *w) {
  if (!w->run.items)
    return;
  w->run.lookups = lookups_add(w, w->run_lookups, w->run.items);
  LIST_ADD(w->pool, w->level, w->run);
  w->run.items = 0;
}

/* Every warp must come to the barrier, so those without work get empty runs. */
static void level_finish(writer *w) {
  while (w->level.count % w->round_runs)
    LIST_ADD(w->pool, w->level, (gpu_run){0});
  for (size_t i = 0; i < w->level.count; i++) {
    w->level.items[i].ends_level = i + w->round_runs >= w->level.count;
    run_add(w, w->level.items[i]);
  }
  w->level.count = 0;
}

static void task_write(writer *w, task t) {
  task_term nothing = {.term.kernel = KERNEL_ZERO}; /* to hold the address of a result that is 0 */
  if (!t.terms.count) {
    t.terms.items = &nothing;
    t.terms.count = 1;
  }
  const gpu_run start = {.first_term = (unsigned)w->out.terms.count,
                         .kernel = t.kernel,
                         .task_items = t.items,
                         .task_terms = (unsigned)t.terms.count,
                         .width = t.width,
                         .has_only_products = has_only_products(&t)};
  terms_write(w, &t);
  gpu_lookup *lookups = lookups_of(w, &t, t.terms.items);
  for (unsigned i = 0; i < t.items; i++) {
    if (!w->run.items) {
      w->run = start;
      w->run.first_item = i;
    }
    w->run_lookups[w->run.items++] = lookups[i];
    if (w->run.items == w->run_items)
      run_finish(w);
  }
  pool_return(w->pool, lookups);
}

/* ---- Order ---- */

typedef struct ranked_task {
  const task *task;
  unsigned level;
  double chain; /* the flops of one item */
} ranked_task;

#define ORDER_BY(a, b)                                                                             \
  if ((a) != (b))                                                                                  \
  return (a) < (b) ? -1 : 1

/* Tasks are alike if their items take one path through the kernel. Others would take turns in a
 * warp. */
static int compare_paths(const task *a, const task *b) {
  ORDER_BY(a->kernel, b->kernel);
  ORDER_BY(a->width, b->width);
  ORDER_BY(a->items, b->items);
  ORDER_BY(a->terms.count, b->terms.count);
  for (size_t i = 0; i < a->terms.count; i++) {
    ORDER_BY(a->terms.items[i].term.kernel, b->terms.items[i].term.kernel);
    ORDER_BY(a->terms.items[i].term.is_upper, b->terms.items[i].term.is_upper);
  }
  return 0;
}

/* Within a level the longest items start first, and like tasks are neighbours. */
static int compare_ranks(const void *left, const void *right) {
  const ranked_task *a = left, *b = right;
  ORDER_BY(a->level, b->level);
  ORDER_BY(b->chain, a->chain);
  const int paths = compare_paths(a->task, b->task);
  return paths ? paths : (int)(a->task - b->task);
}

run_tables runs_build(const task_graph *g, const layout *l, unsigned event_shift,
                      fpe_me_precision precision) {
  writer w = {.graph = g,
              .layout = l,
              .pool = g->pool,
              .is_float = precision == FPE_ME_FLOAT,
              .run_items = WARP_THREADS >> event_shift,
              .round_runs = l->threads / WARP_THREADS};
  const size_t count = g->tasks.count;
  ranked_task *order = pool_take(g->pool, count, sizeof *order);
  for (size_t i = 0; i < count; i++) {
    const task *t = &g->tasks.items[i];
    order[i] = (ranked_task){t, l->levels[i], t->flops / t->items};
  }
  qsort(order, count, sizeof *order, compare_ranks);
  for (size_t i = 0; i < count; i++) {
    task_write(&w, *order[i].task);
    const bool ends_level = i + 1 == count || order[i + 1].level != order[i].level;
    if (ends_level || compare_paths(order[i].task, order[i + 1].task))
      run_finish(&w);
    if (ends_level)
      level_finish(&w);
  }
  w.out.rounds = (unsigned)w.out.runs.count / w.round_runs;
  for (unsigned i = 0; i < w.round_runs; i++)
    run_add(&w, (gpu_run){0});
  return w.out;
}
