#include "matrix_elements/plan/columns.h"

columns columns_plain(const recursion *r, const amplitudes *a, const numbering *n) {
  const graph *g = r->feynman->graph;
  columns c = {.panel_count = a->sectors.count,
               .row_count = (size_t)r->feynman->skeleton->group_count * n->flow_count,
               .legs = (1U << g->legs) - 1,
               .use_count = 1};
  c.panels = pool_take(g->pool, c.row_count * c.panel_count, sizeof *c.panels);
  for (size_t row = 0; row < c.row_count; row++)
    for (size_t i = 0; i < c.panel_count; i++)
      c.panels[row * c.panel_count + i] = amplitudes_find(
          a, (int)(row / n->flow_count), n->flows[row % n->flow_count], a->sectors.items[i]);
  c.count = graph_states(g, c.legs) * (unsigned)c.panel_count;
  c.uses[0] = pool_take(g->pool, c.count, sizeof(column_use));
  for (unsigned i = 0; i < c.count; i++)
    c.uses[0][i] = (column_use){n->rows[i], 1};
  return c;
}
