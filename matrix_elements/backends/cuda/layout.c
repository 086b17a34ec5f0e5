#include "matrix_elements/backends/cuda/layout.h"

#include "matrix_elements/plan/graph.h"

#include <math.h>
#include <stdlib.h>

enum {
  GRAIN_BYTES = 16,  /* the widest load, and so the unit of addresses */
  LINE_GRAINS = 8,   /* shared memory serves 128 bytes at once, if they are in different banks */
  KEY_GRAINS = 64,   /* after which device/platform.h's keys repeat */
  SHARED_UNIT = 256, /* a block's shared memory is rounded up to at most this */
  HEADER_BYTES = 2 * sizeof(gpu_header),
  LIFETIME_BITS = 64,
  MOST_FAVOURED_GRAINS = 256,
  /* On one multiprocessor. The threads have 128 registers each. */
  MOST_BLOCKS = 4,
  MULTIPROCESSOR_THREADS = 512
};

typedef struct usage {
  unsigned first_level, last_level;
  double traffic; /* slots loaded and stored */
  bool is_lasting;
} usage;

/* One way to run the tasks, in levels from 1 to `level_count`. */
typedef struct arrangement {
  const routine_book *book;
  const task_graph *graph;
  unsigned grain; /* slots */
  unsigned level_count, last_input_level, first_result_level;
  unsigned *levels;    /* [task] */
  usage *usages;       /* [buffer] */
  uint32_t *addresses; /* [buffer] */
  uint32_t slots;
} arrangement;

static unsigned smaller(unsigned a, unsigned b) {
  return a < b ? a : b;
}

static unsigned rounded_up(unsigned x, unsigned unit) {
  return (x + unit - 1) / unit * unit;
}

/* ---- Levels ---- */

/* The slots of an operand that all items of a task move. */
static double operand_traffic(const routine_call *call, const routine_term *x, unsigned operand) {
  const task *t = call->task;
  const flat_term *f = &x->term->term;
  if (t->kernel == KERNEL_SQUARE)
    return t->items * (f->table <= MOST_HELD_ROWS ? f->table : f->table * (f->table + 2) / 4.0);
  if (t->kernel != KERNEL_ZERO)
    return t->items;
  const kernel_traits *traits = kernel_traits_of(f->kernel);
  const unsigned slots = operand == 0 ? traits->a_slots : operand == 1 ? traits->b_slots : 4;
  const unsigned b_count = (unsigned)__builtin_popcount(x->reach.b_axes);
  const unsigned axes = operand == 0 ? call->patch.axes - b_count : operand == 1 ? b_count : 0;
  return (double)(slots << axes) * (f->a_step ? call->items : f->table);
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
    const routine_call *call = &a->book->calls[i];
    for (const routine_term *x = call->terms; x->term; x++)
      for (unsigned k = 0; k < x->term->operand_count; k++)
        a->usages[x->term->operands[k].buffer].traffic += operand_traffic(call, x, k);
  }
  a->last_input_level = a->usages->last_level;
  a->first_result_level = a->level_count;
  const place lasting[] = {{0}, g->helicity_weights, g->flow_weights, g->channel_weights};
  for (size_t i = 0; i < sizeof lasting / sizeof *lasting; i++) {
    usage *u = &a->usages[lasting[i].buffer];
    if (u->first_level)
      a->first_result_level = smaller(a->first_result_level, u->first_level);
    u->first_level = 0;
    u->last_level = a->level_count + 1;
    u->is_lasting = true;
  }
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
  r.first_bit = u->first_level * LIFETIME_BITS / (a->level_count + 2);
  r.last_bit = u->last_level * LIFETIME_BITS / (a->level_count + 2);
  /* One thread reads the lasting buffers, so it matters most that they are near. But the weights of
   * thousands of channels would leave no room for anything else. */
  const bool comes_first = u->is_lasting && r.grains <= MOST_FAVOURED_GRAINS;
  r.heat = comes_first ? INFINITY : u->traffic / r.grains / (u->last_level - u->first_level + 1);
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
    most += requests[i].grains + LINE_GRAINS;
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
    const uint32_t alignment = smaller(1U << (31 - __builtin_clz(r->grains)), LINE_GRAINS);
    for (uint32_t unchecked = r->grains; unchecked;) {
      uint32_t grain = *start + --unchecked;
      if (taken[grain] & lifetime || (grain == boundary - 1 && unchecked + 1 < r->grains)) {
        *start = rounded_up(grain + 1, alignment);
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

static arrangement arrange(const routine_book *book, unsigned grain, unsigned spread,
                           uint32_t boundary) {
  const task_graph *g = book->graph;
  arrangement a = {.book = book, .graph = g, .grain = grain};
  a.levels = pool_take(g->pool, g->tasks.count, sizeof *a.levels);
  a.usages = pool_take(g->pool, g->buffer_sizes.count, sizeof *a.usages);
  a.addresses = pool_take(g->pool, g->buffer_sizes.count, sizeof *a.addresses);
  a.level_count = tasks_level(a.graph, spread, a.levels);
  usages_find(&a);
  addresses_assign(&a, boundary);
  return a;
}

/* ---- Blocks ---- */

/* What lies between one event and the next. An odd number of grains puts eight events in eight sets
 * of banks, and fewer need the same keys. */
static unsigned event_grains(unsigned grains, unsigned event_shift) {
  return event_shift >= 3 ? grains | 1 : rounded_up(grains, event_shift ? KEY_GRAINS : LINE_GRAINS);
}

/* How a multiprocessor's shared memory is divided. */
typedef struct seating {
  unsigned blocks, event_shift;
  unsigned room; /* the most grains that an event can have */
} seating;

static seating seating_of(shared_limits limits, unsigned blocks, unsigned event_shift) {
  const unsigned share = limits.per_multiprocessor / blocks / SHARED_UNIT * SHARED_UNIT;
  const unsigned block = smaller(limits.per_block, share - smaller(share, limits.reserved));
  const unsigned event = block >> event_shift;
  const unsigned grains = (event - smaller(event, HEADER_BYTES)) / GRAIN_BYTES;
  unsigned room = grains / LINE_GRAINS * LINE_GRAINS;
  while (room && event_grains(room, event_shift) > grains)
    room -= LINE_GRAINS;
  return (seating){blocks, event_shift, room};
}

/* Slots, of the buffers that do not fit in the first so many. */
static double overflow_traffic(const arrangement *a, uint32_t shared_slots) {
  double traffic = 0;
  for (size_t i = 0; i < a->graph->buffer_sizes.count; i++)
    traffic +=
        a->addresses[i] + a->graph->buffer_sizes.items[i] > shared_slots ? a->usages[i].traffic : 0;
  return traffic;
}

/* ---- The choice ---- */

/* The cycles of a multiprocessor that an event takes, roughly. The fewer events a block has, the
 * more of its warps are part empty. */
static double cycles_estimate(const arrangement *a, seating s) {
  static const double shared_line_cycles[] = {2.1, 1.5, 1.35, 1.25, 1.25, 1.25};
  const double overflow_line_cycles = 6, level_cycles = 1200;
  const double beyond = overflow_traffic(a, s.room * a->grain), all = overflow_traffic(a, 0);
  /* With any overflow, every address must be tested. */
  const double within = (all - beyond) * (beyond > 0 ? 1.2 : 1);
  return (within * shared_line_cycles[s.event_shift] + beyond * overflow_line_cycles) /
             (LINE_GRAINS * a->grain) +
         a->level_count * level_cycles / (s.blocks << s.event_shift);
}

static arrangement fastest_find(const routine_book *book, unsigned grain, shared_limits limits,
                                seating *best) {
  static const unsigned spreads[] = {0, 16, 32, 64};
  unsigned best_spread = 0;
  double least = INFINITY;
  for (size_t i = 0; i < sizeof spreads / sizeof *spreads; i++) {
    const arrangement a = arrange(book, grain, spreads[i], 0);
    for (unsigned blocks = 1; blocks <= MOST_BLOCKS; blocks++)
      for (unsigned shift = 0; 1U << shift <= WARP_THREADS; shift++) {
        const seating s = seating_of(limits, blocks, shift);
        const double cycles = cycles_estimate(&a, s);
        if ((s.room || least == INFINITY) && cycles < least) {
          least = cycles;
          *best = s;
          best_spread = spreads[i];
        }
      }
  }
  return arrange(book, grain, best_spread, best->room);
}

layout layout_build(const routine_book *book, unsigned slot_bytes, shared_limits limits) {
  const unsigned grain = GRAIN_BYTES / slot_bytes;
  seating s = {0};
  const arrangement a = fastest_find(book, grain, limits, &s);
  const double traffic = overflow_traffic(&a, s.room * grain);
  layout out = {.levels = a.levels,
                .addresses = a.addresses,
                .level_count = a.level_count,
                .last_input_level = a.last_input_level,
                .first_result_level = a.first_result_level,
                .event_shift = s.event_shift,
                .threads = MULTIPROCESSOR_THREADS / s.blocks / WARP_THREADS * WARP_THREADS,
                .blocks = s.blocks,
                .shared_slots = smaller(a.slots, s.room * grain),
                .shared_traffic = (overflow_traffic(&a, 0) - traffic) * slot_bytes,
                .overflow_traffic = traffic * slot_bytes};
  out.overflow_slots = rounded_up(a.slots - out.shared_slots, KEY_GRAINS * grain);
  out.event_bytes = event_grains(out.shared_slots / grain, s.event_shift) * GRAIN_BYTES;
  out.block_bytes = (out.event_bytes + HEADER_BYTES) << s.event_shift;
  return out;
}
