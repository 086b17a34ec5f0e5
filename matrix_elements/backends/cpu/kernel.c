/* Runs a plan over a batch on the CPU: events in, the operations, results and choices out.
 * CMakeLists.txt builds this file for each instruction set and precision; see simd.h. */
#include "matrix_elements/backends/cpu/kernel.h"

#include "matrix_elements/backends/cpu/events.h"
#include "matrix_elements/backends/cpu/loops.h"

#if KERNEL_BYTES >= 32 && defined(KERNEL_DOUBLE)
#include "matrix_elements/backends/cpu/bundle_loops.h"
#define BUNDLE_RUNNER run_bundles
#else
#define BUNDLE_RUNNER NULL
#endif

/* The events of a batch come from memory or a far cache, and a small process would wait for them.
 */
KERNEL_INLINE void prefetch_events(const event_batch *batch, size_t legs, size_t event) {
  enum { LINE_DOUBLES = 8, KEEP_IN_LEVEL_2 = 2 };
  if (LANES == 1 || event + LANES > batch->count)
    return;
  const double *first = batch_component(batch, legs, event, 0);
  const size_t step = batch->momentum_stride ? batch->momentum_stride : LINE_DOUBLES;
  const size_t lines = batch->momentum_stride ? 4 * legs : 4 * legs * LANES / LINE_DOUBLES;
  for (size_t i = 0; i < lines; i++)
    __builtin_prefetch(first + i * step, 0, KEEP_IN_LEVEL_2);
  const double *const arrays[] = {batch->gs, batch->helicity_random, batch->flow_random,
                                  batch->values};
  UNROLLED for (int i = 0; i < 4; i++) {
    if (arrays[i])
      __builtin_prefetch(arrays[i] + event, 0, KEEP_IN_LEVEL_2);
  }
}

static void run(const cpu_route *route, const event_batch *batch, void *workspace,
                uint8_t *troubled) {
  const plan *p = route->plan;
  const size_t tiles = route->tiles;
  machine m = machine_start(p, route->guard, workspace);
  m.has_many_tiles = tiles >= 4;
  for (size_t event = 0; event < batch->count; event += tiles * LANES) {
    scaling scalings[MAX_TILES];
    size_t left = (batch->count - event) / LANES, used = left < tiles ? left : tiles;
    m.end = m.first + used * m.slots;
    for (size_t i = 0; i < used; i++) {
      prefetch_events(batch, (size_t)p->info.legs, event + (tiles + i) * LANES);
      UNROLLED for (int first = 0; first < LANES; first += WIDE_LANES) {
        load_events(&m, batch, event + i * LANES, first, m.first + i * m.slots, &scalings[i]);
      }
    }
    if (route->bundles)
      route->bundle_kernel->run_bundles(route, workspace);
    else
      run_operations(&m,
                     batch_weighs_channels(batch) ? p->operation_count : p->amplitude_operations);
    for (size_t i = 0; i < used; i++)
      store_results(&m, batch, event + i * LANES, m.first + i * m.slots, &scalings[i], troubled);
  }
}

const cpu_kernel KERNEL_NAME = {KERNEL_PRECISION, LANES, sizeof(real), run, BUNDLE_RUNNER};
