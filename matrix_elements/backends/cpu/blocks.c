#include "matrix_elements/backends/cpu/blocks.h"

#include "matrix_elements/plan/graph.h"

#include <string.h>

/* The state with this spread, which is added if it is new. */
static const block_state *state_find(block_state *states, uint16_t *count, spread from,
                                     uint32_t sum) {
  for (unsigned i = 0; i < *count; i++)
    if (memcmp(&states[i].from, &from, sizeof from) == 0)
      return &states[i];
  states[*count] = (block_state){from, sum};
  return &states[(*count)++];
}

/* A state without sharing can only be held. */
static unsigned load_cost(spread from, unsigned slots) {
  return slots * (from.sharing == SHARES_ALL ? 1 : from.sharing == SHARES_NOTHING ? 16 : 2);
}

bool block_factorise(const bundle_term *bundles, unsigned count, unsigned width, block_term *out,
                     block_state *held, block_state *passed) {
  const kernel_traits *traits = kernel_traits_of(bundles->kernel);
  out->holds_a = load_cost(bundles->a, traits->a_slots) >= load_cost(bundles->b, traits->b_slots);
  out->held_count = out->passed_count = 0;
  for (unsigned i = 0; i < count; i++) {
    const bundle_term *t = &bundles[i];
    const block_state *x =
        state_find(held, &out->held_count, out->holds_a ? t->a : t->b, i * width);
    const block_state *y =
        state_find(passed, &out->passed_count, out->holds_a ? t->b : t->a, i * width);
    if (x->sum + y->sum != i * width || y->from.sharing == SHARES_NOTHING ||
        y->from.sharing != passed->from.sharing || y->from.pattern != passed->from.pattern)
      return false;
  }
  return (unsigned)out->held_count * out->passed_count == count &&
         (out->held_count % 2 == 0 || passed->from.sharing == SHARES_ALL ||
          !block_holds_two(bundles->kernel, out->holds_a));
}
