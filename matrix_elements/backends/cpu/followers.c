#include "matrix_elements/backends/cpu/followers.h"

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

static bool can_follow(const plan *p, const operation *first, const operation *op) {
  if (op->kernel != first->kernel || !op->accumulate || op->out != first->out ||
      pairs_of(op) != pairs_of(first))
    return false;
  if (op->kernel == KERNEL_SCALE_FOUR)
    return fills_cells(p, first) && fills_cells(p, op);
  return first->a_count == 1 && op->a_count == 1 &&
         (op->b_count == 1 || (op->b_step == first->b_step && op->b_table == first->b_table));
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
  op->a_table = LIST_INTERN(scratch, *tables, known, offsets, 2 * (size_t)pairs_of(op));
  pool_return(scratch, offsets);
}

void followers_find(pool *scratch, plan *p) {
  table_list tables = {pool_copy(scratch, p->tables, p->table_length, sizeof *p->tables),
                       p->table_length, p->table_length};
  map known = {0};
  operation *const end = p->operations + p->operation_count;
  for (operation *op = p->operations; op != end; op += 1 + followers_of(op)) {
    if (op->kernel >= KERNEL_NORM || op->kernel == KERNEL_TRIPLE)
      continue;
    while (op + op->followers + 1 != end && can_follow(p, op, op + op->followers + 1))
      op->followers++;
    for (unsigned i = 0; op->kernel == KERNEL_SCALE_FOUR && op->followers && i <= op->followers;
         i++)
      cells_list(scratch, p, op + i, &tables, &known);
  }
  p->tables = tables.items;
  p->table_length = tables.count;
}
