#include "matrix_elements/backends/cuda/routines.h"

#include "matrix_elements/plan/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_PATCH_BYTES = 128, /* a quarter of a thread's registers */
  /* So many variants of larger patches than these take the compiler half a minute. */
  MANY_VARIANTS = 80,
  LEAN_PATCH_SLOTS = 16,
  /* Cycles. */
  TERM_COST = 60,
  SLOT_COST = 4,
  STATE_COST = 600
};

/* ---- Finding them ---- */

static unsigned routine_find(routine_book *book, routine_key key) {
  for (size_t i = 0; i < book->routines.count; i++)
    if (memcmp(&book->routines.items[i].key, &key, sizeof key) == 0)
      return (unsigned)i;
  LIST_ADD(book->graph->pool, book->routines, (routine){.key = key});
  return (unsigned)book->routines.count - 1;
}

static unsigned variant_find(pool *p, routine *r, variant_key key) {
  for (size_t i = 0; i < r->variants.count; i++)
    if (memcmp(&r->variants.items[i], &key, sizeof key) == 0)
      return (unsigned)i;
  LIST_ADD(p, r->variants, key);
  return (unsigned)r->variants.count - 1;
}

static unsigned term_cost(const routine_term *x, unsigned axes) {
  const flat_term *f = &x->term->term;
  const kernel_traits *traits = kernel_traits_of(f->kernel);
  if (!f->a_step)
    return TERM_COST + f->table * (traits->flops + SLOT_COST * (traits->a_slots + traits->b_slots));
  const unsigned b_count = (unsigned)__builtin_popcount(x->reach.b_axes);
  return TERM_COST + (traits->flops << axes) +
         SLOT_COST * ((traits->a_slots << (axes - b_count)) + (traits->b_slots << b_count));
}

static int compare_variants(const void *left, const void *right) {
  const routine_term *a = left, *b = right;
  return a->variant != b->variant ? (int)a->variant - (int)b->variant : (int)(a->term - b->term);
}

static void cells_call(routine_book *book, routine_call *call, unsigned most_patch_slots) {
  const task_graph *g = book->graph;
  const task *t = call->task;
  call->patch = patch_choose(g, t, most_patch_slots);
  const unsigned axes = call->patch.axes;
  call->routine = routine_find(book, (routine_key){t->kernel, t->width, axes, 0, 0});
  call->cost = TERM_COST + SLOT_COST * (t->width << axes);
  for (routine_term *x = call->terms; x != call->terms + t->terms.count; x++) {
    const flat_term *f = &x->term->term;
    x->reach = patch_reach_of(g, t, x->term, call->patch);
    x->variant =
        variant_find(g->pool, &book->routines.items[call->routine],
                     (variant_key){f->kernel, f->is_upper, x->reach.b_axes, f->a_step, f->b_step});
    call->cost += term_cost(x, axes);
  }
  qsort(call->terms, t->terms.count, sizeof *call->terms, compare_variants);
}

/* Mixes and squares take two columns at once. */
static void rows_call(routine_book *book, routine_call *call) {
  const task *t = call->task;
  const flat_term *f = &t->terms.items->term;
  const unsigned terms = (unsigned)t->terms.count;
  routine_key key = {.kernel = t->kernel};
  call->cost = 2 * TERM_COST;
  switch (t->kernel) {
  case KERNEL_ROTATE:
    key.rows = f->c;
    key.table = f->d;
    call->cost += 8 * SLOT_COST * f->c;
    break;
  case KERNEL_MIX:
    key.rows = terms;
    call->patch = (patch){1, {1}};
    call->cost += 8 * SLOT_COST * terms;
    break;
  case KERNEL_SQUARE:
    key.rows = f->table <= MOST_HELD_ROWS ? f->table : 0;
    call->patch = (patch){1, {1}};
    call->cost += SLOT_COST * f->table * (f->table + 3);
    break;
  case KERNEL_COLLECT:
    call->cost += TERM_COST * terms;
    break;
  default:
    call->cost = STATE_COST;
  }
  call->routine = routine_find(book, key);
}

static routine_book book_fill(const task_graph *g, unsigned most_patch_slots) {
  routine_book book = {g, .calls = pool_take(g->pool, g->tasks.count, sizeof *book.calls)};
  for (size_t i = 0; i < g->tasks.count; i++) {
    const task *t = &g->tasks.items[i];
    routine_call *call = &book.calls[i];
    *call = (routine_call){t, .terms = pool_take(g->pool, t->terms.count + 1, sizeof *call->terms)};
    for (size_t k = 0; k < t->terms.count; k++)
      call->terms[k].term = &t->terms.items[k];
    if (t->kernel == KERNEL_ZERO)
      cells_call(&book, call, most_patch_slots);
    else
      rows_call(&book, call);
    call->routine += COMMON_ROUTINES;
    call->items = t->items >> call->patch.axes;
  }
  return book;
}

routine_book routines_find(const task_graph *g, unsigned slot_bytes) {
  const unsigned most_slots = MOST_PATCH_BYTES / slot_bytes;
  const routine_book book = book_fill(g, most_slots);
  size_t variants = 0;
  for (size_t i = 0; i < book.routines.count; i++)
    variants += book.routines.items[i].variants.count;
  return variants > MANY_VARIANTS && most_slots > LEAN_PATCH_SLOTS ? book_fill(g, LEAN_PATCH_SLOTS)
                                                                   : book;
}

/* ---- Their text ---- */

#define KERNEL_FUNCTION(KERNEL, name, ...) [KERNEL_##KERNEL] = #name,
static const char *const function_names[] = {PRODUCT_KERNELS(KERNEL_FUNCTION)};

/* One operand of a product. */
typedef struct side {
  char name;
  unsigned slots, step;
  unsigned axes; /* a bit for each that it moves along */
} side;

/* Its state for a cell of the patch. */
static void state_declare(FILE *out, side s, unsigned cell, bool is_scaled, unsigned which) {
  fprintf(out, "real %c%u[MAX_STATE_SLOTS];\n", s.name, cell);
  fprintf(out, "slots_load(%c%u, state_at(%c, s.term, s.%c_state, %u, %u), %u);\n", s.name, cell,
          s.name, s.name, cell, s.step, s.slots);
  if (is_scaled)
    fprintf(out, "state_scale(%c%u, coefficient, %u);\n", s.name, cell, s.slots);
  if (s.name == 'a' && which == KERNEL_TRIPLE)
    fprintf(out, "momenta_append(a%u, pa, pb);\n", cell);
}

/* The operand with the fewer slots stays in registers and takes the coefficient, and the other
 * passes by. In a sum of two states, the coefficient is the first one's alone. */
static void product_write(FILE *out, routine_key r, variant_key v) {
  const kernel_traits *traits = kernel_traits_of(v.kernel);
  const unsigned cells = 1U << r.axes;
  const side a = {'a', traits->a_slots, v.a_step, cells - 1 - v.b_axes};
  const side b = {'b', traits->b_slots, v.b_step, v.b_axes};
  const bool holds_a = v.kernel == KERNEL_ADD || a.slots << __builtin_popcount(a.axes) <=
                                                     b.slots << __builtin_popcount(b.axes);
  const side held = holds_a ? a : b, passing = holds_a ? b : a;
  if (v.kernel == KERNEL_TRIPLE)
    fputs("TERM_MOMENTA(pa, pb);\n", out);
  for (unsigned i = 0; i < cells; i++)
    if (!(i & passing.axes))
      state_declare(out, held, i, true, v.kernel);
  for (unsigned j = 0; j < cells; j++) {
    if (j & held.axes)
      continue;
    state_declare(out, passing, j, false, v.kernel);
    for (unsigned i = 0; i < cells; i++)
      if (!(i & passing.axes))
        fprintf(out, "%s(a%u, b%u, cells + %u);\n", function_names[v.kernel], holds_a ? i : j,
                holds_a ? j : i, (i | j) * r.width + v.is_upper * traits->out_slots);
  }
}

static void variant_write(FILE *out, routine_key r, variant_key v) {
  const kernel_traits *traits = kernel_traits_of(v.kernel);
  if (!v.a_step) {
    fprintf(out, "sum_run((kernel)%u, %u, %u, %u, cells, coefficient, a, b, READ(detail->c));\n",
            v.kernel, traits->a_slots, traits->b_slots, traits->out_slots);
  } else if (v.kernel == KERNEL_COMBINE) {
    for (unsigned i = 0; i < 1U << r.axes; i++) {
      state_declare(out, (side){'a', r.width, v.a_step, 0}, i, false, v.kernel);
      fprintf(out, "cell_add(cells + %u, coefficient, a%u, %u);\n", i * r.width, i, r.width);
    }
  } else {
    product_write(out, r, v);
  }
}

static void cells_write(FILE *out, const routine *r) {
  fprintf(out, "CELLS_RUN(%u, %u,\n", r->key.width, r->key.axes);
  for (size_t i = 0; i < r->variants.count; i++) {
    fprintf(out, "case %zu: {\nTERM_OPERANDS(a, b, coefficient);\n", i);
    variant_write(out, r->key, r->variants.items[i]);
    fputs("} break;\n", out);
  }
  fputs(")\n", out);
}

static void routine_write(FILE *out, const task_graph *g, const routine *r) {
  const routine_key key = r->key;
  switch (key.kernel) {
  case KERNEL_ZERO:
    cells_write(out, r);
    break;
  case KERNEL_ROTATE:
    fputs("const int offsets[] = {", out);
    for (unsigned k = 0; k < key.rows; k++)
      fprintf(out, "%d, ", g->indices.items[key.table + k]);
    fprintf(out, "};\nrotate_run(w, start, offsets, %u);\n", key.rows);
    break;
  case KERNEL_MIX:
    fprintf(out, "mix_run(arguments, w, start, %u);\n", key.rows);
    break;
  case KERNEL_SQUARE:
    fprintf(out, "square_run(arguments, w, start, %u);\n", key.rows);
    break;
  case KERNEL_COLLECT:
    fputs("collect_run(arguments, w, start, run.task_terms);\n", out);
    break;
  default:
    fprintf(out, "state_run((kernel)%u, %u, arguments, w, start);\n", key.kernel,
            kernel_traits_of(key.kernel)->out_slots);
  }
}

void routines_write(FILE *out, const routine_book *book) {
  fputs("#line 1 \"routines\"\nROUTINE_RUN {\nswitch (run.routine) {\n", out);
  for (size_t i = 0; i < book->routines.count; i++) {
    fprintf(out, "case %zu: {\n", COMMON_ROUTINES + i);
    routine_write(out, book->graph, &book->routines.items[i]);
    fputs("} break;\n", out);
  }
  fputs("}\n}\n", out);
}
