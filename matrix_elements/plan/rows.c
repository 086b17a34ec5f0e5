#include "matrix_elements/plan/rows.h"

_Static_assert((int)COLOUR_MAX_BLOCKS == MAX_MIXED_ROWS, "a row for each block");

typedef struct row_writer {
  schedule *schedule;
  pool *pool;
  const skeleton *skeleton;
  const columns *layout;
  const numbering *numbering;
  unsigned states;  /* in one panel */
  unsigned columns; /* states in all panels */
  unsigned length;  /* slots in a row */
  unsigned pitch;   /* from one row of a block to the next */
  LIST(operation) rotations;
} row_writer;

/* The two amplitudes that a rotation takes are `stride` * (`radix` - 1) columns apart. */
typedef struct rotation_axis {
  unsigned stride, radix;
} rotation_axis;

static int list_axes(const row_writer *w, rotation_axis *axes) {
  int count = 0;
  if (w->layout->has_halves)
    axes[count++] = (rotation_axis){w->columns / 2, 2};
  for (unsigned radix = 2; radix <= 3; radix++) /* those with two states can share a rotation */
    for (int leg = 0; leg < w->skeleton->legs; leg++)
      if (skeleton_is_linear(w->skeleton, leg) && w->layout->legs >> leg & 1 &&
          w->schedule->graph->radix[leg] == radix)
        axes[count++] = (rotation_axis){schedule_stride(w->schedule, w->layout->legs, leg), radix};
  return count;
}

static void rotation_add(row_writer *w, const rotation_axis *axes, unsigned count) {
  schedule *s = w->schedule;
  operation op = {.kernel = KERNEL_ROTATE, .b_count = count, .b_table = (unsigned)s->tables.count};
  for (unsigned corner = 0; corner < 1U << count; corner++) {
    unsigned column = 0;
    for (unsigned i = 0; i < count; i++)
      column += (corner >> i & 1) * axes[i].stride * (axes[i].radix - 1);
    LIST_ADD(w->pool, s->tables, 2 * column);
  }
  op.a_table = (unsigned)s->tables.count;
  for (unsigned column = 0; column < w->columns; column++) {
    unsigned i = 0;
    while (i < count && column / axes[i].stride % axes[i].radix == 0)
      i++;
    if (i == count)
      LIST_ADD(w->pool, s->tables, 2 * column);
  }
  op.a_count = (unsigned)s->tables.count - op.a_table;
  LIST_ADD(w->pool, w->rotations, op);
}

/* The operations that every row needs, but for its place. */
static void plan_rotations(row_writer *w) {
  rotation_axis axes[FPE_ME_MAX_LEGS + 1];
  const int count = list_axes(w, axes);
  for (int i = 0, end; i < count; i = end) {
    /* With a third state, several at a time would miss those in which just one is longitudinal. */
    const int most = count - i > MAX_ROTATED_LEGS ? (count - i + 1) / 2 : count - i;
    for (end = i + 1; end - i < most && end - i < MAX_ROTATED_LEGS && axes[i].radix == 2 &&
                      axes[end].radix == 2;)
      end++;
    rotation_add(w, axes + i, (unsigned)(end - i));
  }
}

/* `index` counts the flows of one group after those of another. */
static void write_amplitudes(row_writer *w, size_t index, uint32_t row) {
  schedule *s = w->schedule;
  const columns *c = w->layout;
  for (unsigned i = 0; i < c->panel_count; i++)
    schedule_write(s, c->panels[index * c->panel_count + i], row + 2 * i * w->states,
                   c->real_leg ? 1 : 2, c->legs | c->real_leg);
  schedule_zero(s, row + 2 * w->columns, w->length - 2 * w->columns);
}

static void rotate_row(row_writer *w, uint32_t row) {
  for (size_t i = 0; i < w->rotations.count; i++) {
    operation op = w->rotations.items[i];
    op.out = row;
    schedule_add(w->schedule, op, 2.0 * op.a_count * (op.b_count << op.b_count));
  }
}

/* Computes one flow's weight, and its amplitudes in the helicity basis. */
static void write_row(row_writer *w, size_t index, uint32_t weight, uint32_t row) {
  write_amplitudes(w, index, row);
  operation norm = {.kernel = KERNEL_ROW_NORM, .out = weight, .a = row, .coefficient = 1};
  norm.a_count = w->length / ROW_GRAIN;
  schedule_add(w->schedule, norm, 2.0 * w->length);
  rotate_row(w, row);
}

/* The first member of an orbit that is the same flow as member g. */
static size_t first_copy(const int32_t *members, size_t g) {
  size_t first = 0;
  while (members[first] != members[g])
    first++;
  return first;
}

static void write_orbit(row_writer *w, const colour_matrix *m, size_t orbit, const uint32_t *blocks,
                        uint32_t flow_weights) {
  schedule *s = w->schedule;
  const int32_t *members = &m->orbits[orbit * m->group_order];
  uint32_t rows[MAX_MIXED_ROWS];
  size_t distinct = 0;
  for (size_t g = 0; g < m->group_order; g++) {
    size_t first = first_copy(members, g);
    distinct += first == g;
    if (first < g) {
      rows[g] = rows[first];
      continue;
    }
    rows[g] = schedule_take(s, w->length);
    write_row(w, (size_t)members[g], flow_weights + (uint32_t)members[g], rows[g]);
  }
  /* A short orbit's vanishing transforms need somewhere to go. */
  uint32_t discard = distinct < m->group_order ? schedule_take(s, w->length) : 0;
  operation mix = {.kernel = KERNEL_MIX, .a_count = (unsigned)m->group_order, .b_count = w->length};
  mix.a_table = (unsigned)s->tables.count;
  mix.b_table = mix.a_table + mix.a_count;
  for (size_t g = 0; g < m->group_order; g++)
    LIST_ADD(w->pool, s->tables, rows[g]);
  for (size_t b = 0; b < m->group_order; b++) {
    int32_t row = m->blocks[b].rows[orbit];
    LIST_ADD(w->pool, s->tables, row < 0 ? discard : blocks[b] + (uint32_t)row * w->pitch);
  }
  schedule_add(s, mix, (double)w->length * mix.a_count * __builtin_ctz(mix.a_count));
}

static void square_block(row_writer *w, const colour_block *block, operation op) {
  schedule *s = w->schedule;
  size_t size = block->size;
  op.kernel = KERNEL_SQUARE;
  op.a_count = (unsigned)size;
  op.b_count = w->length;
  op.c = w->pitch;
  op.d = (unsigned)s->constants.count;
  for (size_t i = 0; i < size; i += 2)
    for (size_t j = i; j < size; j++) {
      LIST_ADD(w->pool, s->constants, block->factor[i * size + j]);
      LIST_ADD(w->pool, s->constants, i + 1 < size ? block->factor[(i + 1) * size + j] : 0);
    }
  schedule_add(s, op, (double)w->length * (double)(size * (size + 3)));
}

static const int8_t *helicities_of(const row_writer *w, column_use use) {
  return &w->numbering->helicities[(size_t)use.helicity * w->skeleton->legs];
}

/* The rotations left out 1 / sqrt(2). */
static double rotation_factor(const row_writer *w, column_use use) {
  double factor = 1;
  for (int leg = 0; leg < w->skeleton->legs; leg++)
    if (skeleton_is_linear(w->skeleton, leg) && helicities_of(w, use)[leg] != 0)
      factor /= 2;
  return factor;
}

/* At most 1, which keeps the weights in range: the plan's normalisation has a polarised beam's 2.
 */
static double helicity_factor(const row_writer *w, column_use use) {
  const double *degrees = w->skeleton->model->polarisation;
  double factor = use.factor * rotation_factor(w, use);
  for (int leg = 0; leg < w->skeleton->incoming; leg++)
    if (degrees[leg] != 0)
      factor *= (1 + helicities_of(w, use)[leg] * degrees[leg]) / 2;
  return factor;
}

/* Makes room for the helicities' weights. Returns the place there of each row of their table. */
static const uint32_t *place_helicities(row_writer *w, plan *out) {
  const numbering *n = w->numbering;
  const unsigned count = w->columns * (unsigned)w->layout->use_count;
  uint32_t *positions = pool_take(w->pool, n->helicity_count, sizeof *positions);
  int32_t *rows = pool_take(w->pool, count, sizeof *rows);
  for (unsigned i = 0; i < count; i++)
    positions[n->rows[i]] = 1;
  for (uint32_t row = 0, placed = 0; row < n->helicity_count; row++)
    if (positions[row]) {
      positions[row] = placed;
      rows[placed++] = (int32_t)row + 1;
    }
  out->helicity_rows = pool_move(w->pool, &out->memory, rows);
  out->helicity_weights = schedule_take(w->schedule, count);
  out->info.nonzero_helicities = count;
  return positions;
}

/* Sorts the helicities' weights into the order of their table. */
static void collect(row_writer *w, uint32_t squares, plan *out) {
  schedule *s = w->schedule;
  const uint32_t *positions = place_helicities(w, out);
  for (int image = 0; image < w->layout->use_count; image++) {
    operation op = {.kernel = KERNEL_COLLECT, .out = out->helicity_weights, .a = squares};
    op.a_count = w->columns;
    op.a_table = (unsigned)s->tables.count;
    op.d = (unsigned)s->constants.count;
    for (unsigned column = 0; column < w->columns; column++) {
      const column_use use = w->layout->uses[image][column];
      LIST_ADD(w->pool, s->tables, positions[use.helicity]);
      LIST_ADD(w->pool, s->constants, helicity_factor(w, use));
    }
    schedule_add(s, op, 2.0 * w->columns);
  }
}

/* ---- Interference ----
 *
 * With squared orders the result is no sum of squares, and a difference of squares would lose a
 * small group's digits to a large one. So each group's rows are multiplied by their *partners*:
 * the colour matrix times the rows of the groups, from it on, that it interferes with. */

/* How often the product of two groups counts, if the second is not before the first. */
static int pair_count(const skeleton *k, int first, int second) {
  return k->interferes[first * k->group_count + second] ? 1 + (second > first) : 0;
}

/* A new row: the sum of `rows` times `factors`. 0 if those are all 0. */
static uint32_t combine_rows(row_writer *w, const uint32_t *rows, size_t stride,
                             const double *factors, size_t count) {
  schedule *s = w->schedule;
  operation op = {.kernel = KERNEL_COMBINE, .b_count = w->length};
  op.a_table = (unsigned)s->tables.count;
  op.d = (unsigned)s->constants.count;
  for (size_t i = 0; i < count; i++)
    if (factors[i] != 0 && rows[i * stride]) {
      LIST_ADD(w->pool, s->tables, rows[i * stride]);
      LIST_ADD(w->pool, s->constants, factors[i]);
      op.a_count++;
    }
  if (op.a_count) {
    op.out = schedule_take(s, w->length);
    schedule_add(s, op, 2.0 * op.a_count * op.b_count);
  }
  return op.out;
}

static void write_partners(row_writer *w, const colour_matrix *m, int group, const uint32_t *rows,
                           uint32_t *partners) {
  const skeleton *k = w->skeleton;
  const size_t flows = w->numbering->flow_count, groups = (size_t)k->group_count;
  uint32_t *sums = pool_take(w->pool, flows, sizeof *sums);
  double *factors = pool_take(w->pool, flows + groups, sizeof *factors);
  for (int other = group; other < k->group_count; other++)
    factors[other] = pair_count(k, group, other);
  for (size_t f = 0; f < flows; f++)
    sums[f] = combine_rows(w, rows + f, flows, factors, groups);
  for (size_t f = 0; f < flows && sums[f]; f++) {
    for (size_t i = 0; i < flows; i++)
      factors[i] = (double)(colour_overlap(&k->colour, w->numbering->flows[f],
                                           w->numbering->flows[i], m->colours) /
                            m->norm);
    partners[f] = combine_rows(w, sums, 1, factors, flows);
  }
}

/* Adds a sum over `op->a_count` columns of two rows, and makes `op` add the next one to it. */
static void add_overlap(row_writer *w, operation *op, uint32_t a, uint32_t b, unsigned column) {
  op->a = a + 2 * column;
  op->b = b + 2 * column;
  schedule_add(w->schedule, *op, (double)kernel_traits_of(op->kernel)->flops * op->a_count);
  op->accumulate = true;
}

/* As in madevent, each product of two groups counts by its size, in each helicity. */
static void weigh_flow(row_writer *w, const uint32_t *rows, uint32_t weight) {
  const skeleton *k = w->skeleton;
  const size_t flows = w->numbering->flow_count;
  operation op = {.kernel = KERNEL_OVERLAP_SIZE, .out = weight};
  for (unsigned column = 0; column < w->columns; column += op.a_count) {
    double factor = rotation_factor(w, w->layout->uses[0][column]);
    for (op.a_count = 1; column + op.a_count < w->columns; op.a_count++)
      if (rotation_factor(w, w->layout->uses[0][column + op.a_count]) != factor)
        break;
    for (int first = 0; first < k->group_count; first++)
      for (int second = first; second < k->group_count; second++)
        if ((op.coefficient = factor * pair_count(k, first, second)) != 0)
          add_overlap(w, &op, rows[first * flows], rows[second * flows], column);
  }
}

static void interfere(row_writer *w, const colour_matrix *m, plan *out) {
  const numbering *n = w->numbering;
  const size_t flows = n->flow_count, count = flows * (size_t)w->skeleton->group_count;
  uint32_t *rows = pool_take(w->pool, 2 * count, sizeof *rows), *partners = rows + count;
  for (size_t i = 0; i < count; i++) {
    rows[i] = schedule_take(w->schedule, w->length);
    write_amplitudes(w, i, rows[i]);
    rotate_row(w, rows[i]);
  }
  for (size_t f = 0; f < flows; f++)
    weigh_flow(w, rows + f, out->flow_weights + (uint32_t)f);
  for (int group = 0; group < w->skeleton->group_count; group++)
    write_partners(w, m, group, rows, partners + group * flows);

  const uint32_t *positions = place_helicities(w, out);
  for (unsigned column = 0; column < w->columns; column++) {
    operation op = {.kernel = KERNEL_OVERLAP, .a_count = 1};
    op.out = out->helicity_weights + positions[n->rows[column]];
    op.coefficient = helicity_factor(w, w->layout->uses[0][column]);
    for (size_t i = 0; i < count; i++)
      if (partners[i])
        add_overlap(w, &op, rows[i], partners[i], column);
  }
}

void rows_schedule(schedule *s, const skeleton *k, const columns *c, const numbering *n,
                   const colour_matrix *m, plan *out) {
  row_writer w = {s, s->graph->pool, k, c, n, graph_states(s->graph, c->legs), .columns = c->count};
  w.length = (2 * w.columns + ROW_GRAIN - 1) / ROW_GRAIN * ROW_GRAIN;
  /* Long rows a power of two apart would all fall into the same few cache sets. */
  w.pitch = w.length + (w.length % (8 * ROW_GRAIN) == 0 ? ROW_GRAIN : 0);
  plan_rotations(&w);

  out->flow_weights = schedule_take(s, n->flow_count);
  out->has_signs = k->interferes;
  if (k->interferes) {
    interfere(&w, m, out);
    return;
  }
  uint32_t blocks[MAX_MIXED_ROWS] = {0};
  for (size_t b = 0; b < m->group_order; b++)
    blocks[b] = schedule_take(s, m->blocks[b].size * w.pitch);
  for (size_t orbit = 0; orbit < m->orbit_count; orbit++)
    write_orbit(&w, m, orbit, blocks, out->flow_weights);

  uint32_t squares = schedule_take(s, w.length);
  for (size_t b = 0; b < m->group_order; b++)
    if (m->blocks[b].size) /* the first block is never empty */
      square_block(&w, &m->blocks[b],
                   (operation){.accumulate = b > 0, .out = squares, .a = blocks[b]});
  collect(&w, squares, out);
}
