#include "matrix_elements/backends/cuda/layout.h"

#include "matrix_elements/plan/graph.h"

#include <stdlib.h>

enum {
  GRAIN_BYTES = 16,  /* the widest load, and so the unit of addresses */
  BANK_GRAINS = 8,   /* shared memory serves 128 bytes at once, if they are in different banks */
  SHARED_UNIT = 256, /* a block's shared memory is rounded up to at most this */
  MAX_BLOCKS = 3,    /* on one multiprocessor */
  LIFETIME_BITS = 64
};

typedef struct usage {
  unsigned first_level, last_level;
  double traffic; /* slots loaded and stored */
} usage;

/* One way to run the tasks. Level 0 loads the event, and the one after `level_count` finishes it.
 */
typedef struct arrangement {
  const task_graph *graph;
  unsigned grain; /* slots */
  unsigned level_count;
  unsigned *levels;    /* [task] */
  usage *usages;       /* [buffer] */
  uint32_t *addresses; /* [buffer] */
  uint32_t slots;
} arrangement;

static unsigned smaller(unsigned a, unsigned b) {
  return a < b ? a : b;
}

/* ---- Levels ---- */

/* The slots of an operand that all items of a task move. */
static double operand_traffic(const task *t, const flat_term *x, unsigned operand) {
  if (t->kernel != KERNEL_ZERO)
    return t->items * (t->kernel == KERNEL_SQUARE ? x->table * (x->table + 2) / 4.0 : 1);
  const kernel_traits *traits = kernel_traits_of(x->kernel);
  unsigned slots = operand == 0 ? traits->a_slots : operand == 1 ? traits->b_slots : 4;
  return (double)slots * (x->a_step ? t->items : x->table);
}

static void usages_find(arrangement *a) {
  const task_graph *g = a->graph;
  for (size_t i = 1; i < g->buffer_sizes.count; i++)
    a->usages[i].first_level = a->level_count;
  for (size_t i = 0; i < g->tasks.count; i++) {
    const task *t = &g->tasks.items[i];
    for (const buffer_access *x = t->accesses.items; x != t->accesses.items + t->accesses.count;
         x++) {
      usage *u = &a->usages[x->buffer];
      u->first_level = smaller(u->first_level, a->levels[i]);
      u->last_level = larger(u->last_level, a->levels[i]);
      if (t->kernel != KERNEL_MIX)
        u->traffic += x->slots * (x->kind == UPDATES ? 2 : 1);
    }
    for (const task_term *x = t->terms.items; x != t->terms.items + t->terms.count; x++)
      for (unsigned k = 0; k < x->operand_count; k++)
        a->usages[x->operands[k].buffer].traffic += operand_traffic(t, &x->term, k);
  }
  const place results[] = {g->helicity_weights, g->flow_weights, g->channel_weights};
  for (size_t i = 0; i < sizeof results / sizeof *results; i++)
    a->usages[results[i].buffer].last_level = a->level_count + 1;
}

/* ---- Addresses ---- */

typedef struct request {
  double heat;
  uint32_t buffer, grains;
  unsigned first_bit, last_bit; /* of its lifetime */
} request;

static int compare_heat(const void *left, const void *right) {
  const request *a = left, *b = right;
  return a->heat != b->heat ? (a->heat < b->heat) - (a->heat > b->heat)
                            : (int)a->buffer - (int)b->buffer;
}

static request request_of(const arrangement *a, uint32_t index) {
  const usage *u = &a->usages[index];
  request r = {.buffer = index,
               .grains = (a->graph->buffer_sizes.items[index] + a->grain - 1) / a->grain};
  /* Threads of a warp often have the same place in neighbouring buffers. */
  r.grains += r.grains % BANK_GRAINS == 0;
  r.first_bit = u->first_level * LIFETIME_BITS / (a->level_count + 2);
  r.last_bit = u->last_level * LIFETIME_BITS / (a->level_count + 2);
  r.heat = u->traffic / r.grains / (u->last_level - u->first_level + 1);
  return r;
}

/* First fit in space and time. The most used buffers choose first, and get the low addresses, which
 * are shared memory. None may lie across `boundary`, where that ends. */
static void addresses_assign(arrangement *a, uint32_t boundary) {
  pool *p = a->graph->pool;
  const size_t count = a->graph->buffer_sizes.count;
  request *requests = pool_take(p, count, sizeof *requests);
  size_t most = boundary;
  for (uint32_t i = 0; i < count; i++) {
    requests[i] = request_of(a, i);
    most += requests[i].grains;
  }
  qsort(requests, count, sizeof *requests, compare_heat);

  uint64_t *taken = pool_take(p, most, sizeof *taken); /* [grain]: when */
  uint32_t *cursors = pool_take(p, count, sizeof *cursors);
  map first_alike = {0};
  for (size_t i = 0; i < count; i++) {
    const request *r = &requests[i];
    /* What was too small for the last request of this size and lifetime still is. */
    uint64_t key =
        ((uint64_t)r->grains * LIFETIME_BITS + r->first_bit) * LIFETIME_BITS + r->last_bit;
    if (map_get(&first_alike, key) == MAP_ABSENT)
      map_put(p, &first_alike, key, (int32_t)i);
    uint32_t *start = &cursors[map_get(&first_alike, key)];
    const uint64_t lifetime = (UINT64_C(2) << r->last_bit) - (UINT64_C(1) << r->first_bit);
    for (uint32_t unchecked = r->grains; unchecked;) {
      uint32_t grain = *start + --unchecked;
      if (taken[grain] & lifetime || (grain == boundary - 1 && unchecked + 1 < r->grains)) {
        *start = grain + 1;
        unchecked = r->grains;
      }
    }
    for (uint32_t grain = *start; grain < *start + r->grains; grain++)
      taken[grain] |= lifetime;
    a->addresses[r->buffer] = *start * a->grain;
    a->slots = larger(a->slots, (*start + r->grains) * a->grain);
  }
  pool_return(p, taken);
}

static arrangement arrange(const task_graph *g, unsigned grain, unsigned spread,
                           uint32_t boundary) {
  arrangement a = {.graph = g, .grain = grain};
  a.levels = pool_take(g->pool, g->tasks.count, sizeof *a.levels);
  a.usages = pool_take(g->pool, g->buffer_sizes.count, sizeof *a.usages);
  a.addresses = pool_take(g->pool, g->buffer_sizes.count, sizeof *a.addresses);
  a.level_count = tasks_level(a.graph, spread, a.levels);
  usages_find(&a);
  addresses_assign(&a, boundary);
  return a;
}

/* ---- Blocks ---- */

typedef struct packing {
  unsigned event_bytes, event_shift, blocks;
} packing;

/* An odd number of grains from one event to the next puts eight events in eight sets of banks. Two
 * or three blocks can each work while another waits at a barrier. */
static packing pack(unsigned grains, shared_limits limits) {
  packing p = {((grains + sizeof(gpu_header) / GRAIN_BYTES) | 1) * GRAIN_BYTES, 0, 1};
  const unsigned overhead = limits.reserved + SHARED_UNIT;
  while (2U << p.event_shift <= WARP_THREADS &&
         (p.event_bytes << (p.event_shift + 1)) + overhead <= limits.per_multiprocessor / 2 &&
         p.event_bytes << (p.event_shift + 1) <= limits.per_block)
    p.event_shift++;
  p.blocks = limits.per_multiprocessor / ((p.event_bytes << p.event_shift) + overhead);
  p.blocks = larger(1, smaller(p.blocks, MAX_BLOCKS));
  return p;
}

static double overflow_traffic(const arrangement *a, uint32_t shared_slots) {
  double traffic = 0;
  for (size_t i = 0; i < a->graph->buffer_sizes.count; i++)
    traffic += a->addresses[i] >= shared_slots ? a->usages[i].traffic : 0;
  return traffic;
}

/* ---- The choice ---- */

layout layout_build(const task_graph *g, unsigned slot_bytes, shared_limits limits,
                    gpu_arguments *arguments) {
  static const unsigned spreads[] = {0, 4, 8, 16, 32};
  const unsigned grain = GRAIN_BYTES / slot_bytes;
  const uint32_t boundary = (limits.per_block - sizeof(gpu_header)) / GRAIN_BYTES - 1;
  /* The least traffic beyond shared memory wins, and then the fewest barriers for each event. */
  arrangement best = {0};
  packing packed = {0};
  double least_traffic = 0, least_barriers = 0;
  for (size_t i = 0; i < sizeof spreads / sizeof *spreads; i++) {
    arrangement a = arrange(g, grain, spreads[i], boundary);
    packing p = pack(smaller(a.slots / grain, boundary), limits);
    double traffic = overflow_traffic(&a, boundary * grain);
    double barriers = (a.level_count + 1.0) / (p.blocks << p.event_shift);
    if (i == 0 || traffic < least_traffic ||
        (traffic == least_traffic && barriers < least_barriers)) {
      best = a;
      packed = p;
      least_traffic = traffic;
      least_barriers = barriers;
    }
  }

  layout out = {.levels = best.levels,
                .level_count = best.level_count,
                .addresses = best.addresses,
                .threads = TILED_THREADS / packed.blocks,
                .shared_traffic = (overflow_traffic(&best, 0) - least_traffic) * slot_bytes,
                .overflow_traffic = least_traffic * slot_bytes};
  arguments->event_shift = packed.event_shift;
  arguments->shared_bytes = packed.event_bytes;
  arguments->shared_slots = smaller(best.slots, boundary * grain);
  arguments->overflow_slots = best.slots - arguments->shared_slots;
  arguments->inputs = best.addresses[0];
  arguments->helicity_weights = layout_address(&out, g->helicity_weights);
  arguments->flow_weights = layout_address(&out, g->flow_weights);
  arguments->channel_weights = layout_address(&out, g->channel_weights);
  return out;
}
