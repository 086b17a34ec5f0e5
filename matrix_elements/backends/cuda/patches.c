#include "matrix_elements/backends/cuda/patches.h"

#include "matrix_elements/plan/graph.h"

enum { MOST_CANDIDATES = 8 }; /* each has at least twice the last one's stride */

/* ---- Axes ---- */

static bool is_low(unsigned cell, unsigned stride) {
  return cell / stride % 2 == 0;
}

/* From a cell's pair to that of the cell `stride` on, for the first that has a pair. */
static int32_t pair_step(const task_graph *g, const task *t, const task_term *x, unsigned stride) {
  const int32_t *pairs = g->indices.items + x->term.table;
  for (unsigned cell = 0; cell < t->items; cell++)
    if (is_low(cell, stride) && pairs[cell] != NO_PAIR)
      return pairs[cell + stride] - pairs[cell];
  return 0;
}

/* Along an axis, every term moves through one of its operands, by one step. */
static bool is_axis(const task_graph *g, const task *t, unsigned stride) {
  for (const task_term *x = t->terms.items; x != t->terms.items + t->terms.count; x++) {
    if (!term_is_product(t, x))
      return false;
    const int32_t *pairs = g->indices.items + x->term.table, step = pair_step(g, t, x, stride);
    if (step <= 0 || (step & PAIR_MASK ? step : step >> PAIR_SHIFT) > MOST_PATCH_STRIDE)
      return false;
    for (unsigned cell = 0; cell < t->items; cell++)
      if (is_low(cell, stride) &&
          pairs[cell + stride] != (pairs[cell] == NO_PAIR ? NO_PAIR : pairs[cell] + step))
        return false;
  }
  return true;
}

patch_reach patch_reach_of(const task_graph *g, const task *t, const task_term *x, patch p) {
  patch_reach reach = {0};
  for (unsigned i = 0; i < p.axes; i++) {
    const unsigned step = (unsigned)pair_step(g, t, x, p.strides[i]);
    reach.b_axes |= (step > PAIR_MASK) << i;
    reach.strides[i] = step > PAIR_MASK ? step >> PAIR_SHIFT : step;
  }
  return reach;
}

bool patch_starts_at(patch p, unsigned cell) {
  for (unsigned i = 0; i < p.axes; i++)
    if (!is_low(cell, p.strides[i]))
      return false;
  return true;
}

/* ---- The choice ---- */

typedef struct search {
  const task *task;
  unsigned strides[MOST_CANDIDATES], count;
  unsigned *b_candidates; /* [term]: a bit for each that moves through b */
  unsigned taken[PATCH_AXES], axes;
  patch best;
  uint64_t least_loads, least_mark;
} search;

/* Ties go by a mark that depends on the terms' reaches, and not on their order. */
static void taken_judge(search *s) {
  uint64_t loads = 0, mark = 0;
  for (size_t i = 0; i < s->task->terms.count; i++) {
    const flat_term *x = &s->task->terms.items[i].term;
    const kernel_traits *traits = kernel_traits_of(x->kernel);
    unsigned b_axes = 0;
    for (unsigned k = 0; k < s->axes; k++)
      b_axes |= (s->b_candidates[i] >> s->taken[k] & 1) << k;
    const unsigned b_count = (unsigned)__builtin_popcount(b_axes);
    loads += (traits->a_slots << (s->axes - b_count)) + (traits->b_slots << b_count);
    const uint64_t key = (uint64_t)x->kernel << PATCH_AXES | b_axes;
    mark += key * key * key;
  }
  if (loads > s->least_loads || (loads == s->least_loads && mark >= s->least_mark))
    return;
  s->least_loads = loads;
  s->least_mark = mark;
  s->best.axes = s->axes;
  for (unsigned k = 0; k < s->axes; k++)
    s->best.strides[k] = s->strides[s->taken[k]];
}

/* The widest strides come first, which leaves neighbouring threads neighbouring states. */
static void axes_take(search *s, unsigned axis, unsigned used) {
  if (axis == s->axes) {
    taken_judge(s);
    return;
  }
  for (unsigned i = s->count; i--;)
    if (!(used >> i & 1)) {
      s->taken[axis] = i;
      axes_take(s, axis + 1, used | 1U << i);
    }
}

patch patch_choose(const task_graph *g, const task *t, unsigned most_slots) {
  if (t->kernel != KERNEL_ZERO)
    return (patch){0};
  search s = {.task = t, .least_loads = UINT64_MAX};
  s.b_candidates = pool_take(g->pool, t->terms.count + 1, sizeof *s.b_candidates);
  /* Each stride is a multiple of twice the last, so that any of them make whole patches. */
  for (unsigned stride = 1, unit = 1; stride <= MOST_PATCH_STRIDE; stride += unit) {
    if (t->items % (2 * stride) || !is_axis(g, t, stride))
      continue;
    for (size_t i = 0; i < t->terms.count; i++)
      s.b_candidates[i] |= (pair_step(g, t, &t->terms.items[i], stride) > PAIR_MASK) << s.count;
    s.strides[s.count++] = stride;
    unit = 2 * stride;
    stride = 0;
  }
  while (s.axes < PATCH_AXES && s.axes < s.count && t->width << (s.axes + 1) <= most_slots)
    s.axes++;
  axes_take(&s, 0, 0);
  pool_return(g->pool, s.b_candidates);
  return s.best;
}
