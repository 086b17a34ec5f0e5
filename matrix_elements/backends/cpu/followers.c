#include "matrix_elements/backends/cpu/followers.h"

#include "matrix_elements/plan/graph.h"

typedef LIST(uint32_t) table_list;

static unsigned pairs_of(const operation *op) {
  return op->a_count * op->b_count;
}

/* Whether its results are an even number of states, with no gaps. */
static bool fills_cells(const plan *p, const operation *op) {
  const uint32_t last =
      p->tables[op->a_table + op->a_count - 1] + p->tables[op->b_table + op->b_count - 1];
  return pairs_of(op) % 2 == 0 && last == 4 * (pairs_of(op) - 1);
}

static bool has_same_states(const operation *first, const operation *op) {
  return first->a_count == 1 && op->a_count == 1 &&
         (op->b_count == 1 || (op->b_step == first->b_step && op->b_table == first->b_table));
}

static bool can_follow(const plan *p, group kind, const operation *first, const operation *op) {
  if (kind == GROUP_ROTATION)
    return op == first + 1 && first->kernel == KERNEL_ROW_NORM && op->kernel == KERNEL_ROTATE &&
           op->out == first->a && 2 * op->a_count << op->b_count == first->a_count * ROW_GRAIN;
  if (kind == GROUP_POLE)
    return op == first + 1 && first->kernel == KERNEL_ADD && op->a == first->out &&
           (op->kernel == KERNEL_REAL_DENOMINATOR || op->kernel == KERNEL_COMPLEX_DENOMINATOR);
  if (kernel_traits_of(first->kernel)->kind != KIND_PRODUCT || !op->accumulate ||
      op->out != first->out || pairs_of(op) != pairs_of(first))
    return false;
  if (kind == GROUP_PAIR)
    return op == first + 1 && !first->accumulate && KERNEL_IS_SLASH(first->kernel) &&
           op->kernel == (KERNEL_IS_REAL_SLASH(first->kernel) ? KERNEL_SCALE_FOUR
                                                              : KERNEL_COMPLEX_SCALE_SPINOR) &&
           has_same_states(first, op);
  if (op->kernel != first->kernel)
    return false;
  if (kind == GROUP_CELLS)
    return op->kernel == KERNEL_SCALE_FOUR && fills_cells(p, first) && fills_cells(p, op);
  return has_same_states(first, op);
}

static void cells_list(pool *scratch, const plan *p, operation *op, table_list *tables,
                       map *known) {
  uint32_t *offsets = pool_take(scratch, 2 * (size_t)pairs_of(op), sizeof *offsets);
  for (unsigned i = 0; i < op->a_count; i++)
    for (unsigned j = 0; j < op->b_count; j++) {
      const size_t cell = (p->tables[op->a_table + i] + p->tables[op->b_table + j]) / 4;
      offsets[2 * cell] = i * op->a_step;
      offsets[2 * cell + 1] = j * op->b_step;
    }
  op->c = LIST_INTERN(scratch, *tables, known, offsets, 2 * (size_t)pairs_of(op));
  pool_return(scratch, offsets);
}

void followers_find(pool *scratch, plan *p) {
  static const group kinds[] = {GROUP_CELLS, GROUP_CHAIN, GROUP_PAIR, GROUP_POLE, GROUP_ROTATION};
  table_list tables = {pool_copy(scratch, p->tables, p->table_length, sizeof *p->tables),
                       p->table_length, p->table_length};
  map known = {0};
  operation *const end = p->operations + p->operation_count;
  for (operation *op = p->operations; op != end; op += 1 + followers_of(op))
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds && can_lead(op) && !op->followers; k++) {
      while (op + op->followers + 1 != end && can_follow(p, kinds[k], op, op + op->followers + 1))
        op->followers++;
      for (unsigned i = 0; kinds[k] == GROUP_CELLS && op->followers && i <= op->followers; i++)
        cells_list(scratch, p, op + i, &tables, &known);
    }
  p->tables = tables.items;
  p->table_length = tables.count;
}
