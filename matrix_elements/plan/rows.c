#include "matrix_elements/plan/rows.h"

_Static_assert((int)COLOUR_MAX_BLOCKS == MAX_MIXED_ROWS, "a row for each block");

typedef struct row_writer {
  schedule *schedule;
  pool *pool;
  const skeleton *skeleton;
  const amplitudes *amplitudes;
  const numbering *numbering;
  unsigned all_legs;
  unsigned states;  /* in one sector */
  unsigned columns; /* states in all sectors */
  unsigned length;  /* slots in a row */
  unsigned pitch;   /* from one row of a block to the next */
  LIST(operation) rotations;
} row_writer;

static unsigned position_of(const row_writer *w, unsigned column, int leg) {
  return column / schedule_stride(w->schedule, w->all_legs, leg) % w->schedule->graph->radix[leg];
}

/* Slots from a vector leg's first linear polarisation to its second, which is its last state. */
static unsigned distance_of(const row_writer *w, int leg) {
  return 2 * schedule_stride(w->schedule, w->all_legs, leg) * (w->schedule->graph->radix[leg] - 1);
}

/* The operations that every row needs, but for its place. */
static void plan_rotations(row_writer *w) {
  int vectors[FPE_ME_MAX_LEGS], count = 0;
  for (int leg = 0; leg < w->skeleton->legs; leg++)
    if (skeleton_leg(w->skeleton, leg)->spin == SPIN_VECTOR)
      vectors[count++] = leg;
  for (int i = 0; i < count;) {
    /* Two at a time would miss the states in which just one is longitudinal. */
    int first = vectors[i++], second = first;
    const unsigned *radix = w->schedule->graph->radix;
    if (i < count && radix[first] == 2 && radix[vectors[i]] == 2)
      second = vectors[i++];
    operation op = {.kernel = second == first ? KERNEL_ROTATE : KERNEL_ROTATE_TWO,
                    .c = distance_of(w, first),
                    .d = distance_of(w, second),
                    .a_table = (unsigned)w->schedule->tables.count};
    for (unsigned column = 0; column < w->columns; column++)
      if (position_of(w, column, first) == 0 && position_of(w, column, second) == 0) {
        LIST_ADD(w->pool, w->schedule->tables, 2 * column);
        op.a_count++;
      }
    LIST_ADD(w->pool, w->rotations, op);
  }
}

/* Computes one flow's weight, and its amplitudes in the helicity basis. */
static void write_row(row_writer *w, flow f, uint32_t weight, uint32_t row) {
  schedule *s = w->schedule;
  for (unsigned i = 0; i < w->amplitudes->sectors.count; i++)
    schedule_write(s, amplitudes_find(w->amplitudes, f, w->amplitudes->sectors.items[i]),
                   row + 2 * i * w->states, 2, w->all_legs);
  schedule_zero(s, row + 2 * w->columns, w->length - 2 * w->columns);
  operation norm = {.kernel = KERNEL_ROW_NORM, .out = weight, .a = row, .coefficient = 1};
  norm.a_count = w->length / ROW_GRAIN;
  schedule_add(s, norm, 2.0 * w->length);
  for (size_t i = 0; i < w->rotations.count; i++) {
    operation op = w->rotations.items[i];
    op.out = row;
    schedule_add(s, op, op.a_count * (op.kernel == KERNEL_ROTATE ? 4.0 : 16.0));
  }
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
    write_row(w, w->numbering->flows[members[g]], flow_weights + (uint32_t)members[g], rows[g]);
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

/* At most 1, which keeps the weights in range: the plan's normalisation has a polarised beam's 2.
 */
static double helicity_factor(const skeleton *s, const int8_t *helicities) {
  double factor = 1;
  for (int leg = 0; leg < s->legs; leg++) {
    if (skeleton_leg(s, leg)->spin == SPIN_VECTOR && helicities[leg] != 0)
      factor /= 2; /* the rotations left out 1 / sqrt(2) */
    if (leg < s->incoming && s->model->polarisation[leg] != 0)
      factor *= (1 + helicities[leg] * s->model->polarisation[leg]) / 2;
  }
  return factor;
}

/* Sorts the helicities' weights into the order of their table. */
static void collect(row_writer *w, uint32_t squares, plan *out) {
  schedule *s = w->schedule;
  const numbering *n = w->numbering;
  uint32_t *positions = pool_take(w->pool, n->helicity_count, sizeof *positions);
  int32_t *rows = pool_take(w->pool, w->columns, sizeof *rows);
  for (unsigned column = 0; column < w->columns; column++)
    positions[n->rows[column]] = 1;
  for (uint32_t row = 0, count = 0; row < n->helicity_count; row++)
    if (positions[row]) {
      positions[row] = count;
      rows[count++] = (int32_t)row + 1;
    }
  out->helicity_rows = pool_move(w->pool, &out->memory, rows);
  out->helicity_weights = schedule_take(s, w->columns);
  out->info.nonzero_helicities = w->columns;

  operation op = {.kernel = KERNEL_COLLECT, .out = out->helicity_weights, .a = squares};
  op.a_count = w->columns;
  op.a_table = (unsigned)s->tables.count;
  op.d = (unsigned)s->constants.count;
  for (unsigned column = 0; column < w->columns; column++) {
    LIST_ADD(w->pool, s->tables, positions[n->rows[column]]);
    LIST_ADD(
        w->pool, s->constants,
        helicity_factor(w->skeleton, &n->helicities[(size_t)n->rows[column] * w->skeleton->legs]));
  }
  schedule_add(s, op, 2.0 * w->columns);
}

void rows_schedule(schedule *s, const skeleton *k, const amplitudes *a, const numbering *n,
                   const colour_matrix *m, plan *out) {
  row_writer w = {s, s->graph->pool, k, a, n, .all_legs = (1U << k->legs) - 1};
  w.states = graph_states(s->graph, w.all_legs);
  w.columns = w.states * (unsigned)a->sectors.count;
  w.length = (2 * w.columns + ROW_GRAIN - 1) / ROW_GRAIN * ROW_GRAIN;
  /* Long rows a power of two apart would all fall into the same few cache sets. */
  w.pitch = w.length + (w.length % (8 * ROW_GRAIN) == 0 ? ROW_GRAIN : 0);
  plan_rotations(&w);

  out->flow_weights = schedule_take(s, n->flow_count);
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
