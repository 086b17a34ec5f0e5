/* Runs a plan over a batch on the CPU: events in, the operations, results and choices out.
 * CMakeLists.txt builds this file for each instruction set and precision; see simd.h. */
#include "matrix_elements/backends/cpu/kernel.h"

#include "matrix_elements/backends/cpu/results.h"
#include "matrix_elements/backends/cpu/runners.h"

#if KERNEL_BYTES >= 32 && defined(KERNEL_DOUBLE)
#include "matrix_elements/backends/cpu/bundle_loops.h"
#define BUNDLE_RUNNER run_bundles
#else
#define BUNDLE_RUNNER NULL
#endif

/* Between steps it asks for the events from `next` on. All at once, they would hold it up. */
KERNEL_INLINE void run_steps(const machine *m, const cpu_route *route, const event_batch *batch,
                             size_t next) {
  const size_t count = batch_weighs_channels(batch) ? route->step_count : route->amplitude_steps;
  const size_t between = count >> __builtin_ctz(route->tiles);
  const cpu_step *s = route->steps, *const end = s + count;
  for (size_t i = 0; i < route->tiles; i++) {
    prefetch_events(batch, (size_t)m->plan->info.legs, next + i * LANES);
    for (const cpu_step *pause = i + 1 < route->tiles ? s + between : end; s != pause; s++)
      s->run(m, s->op);
  }
}

static void run(const cpu_route *route, const event_batch *batch, void *workspace,
                uint8_t *troubled) {
  const size_t tiles = route->tiles;
  machine m = machine_start(route->plan, route->guard, workspace);
  for (size_t event = 0; event < batch->count; event += tiles * LANES) {
    scaling scalings[MAX_TILES];
    size_t left = (batch->count - event) / LANES, used = left < tiles ? left : tiles;
    m.end = m.first + used * m.slots;
    load_tiles(&m, batch, event, scalings);
    if (route->bundles)
      route->bundle_kernel->run_bundles(route, workspace);
    else
      run_steps(&m, route, batch, event + tiles * LANES);
    store_tiles(&m, batch, event, used, scalings, troubled);
  }
}

const cpu_kernel KERNEL_NAME = {KERNEL_PRECISION, LANES,        sizeof(real), run,
                                choose_loop,      BUNDLE_RUNNER};
