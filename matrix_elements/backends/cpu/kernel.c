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

static void run(const cpu_route *route, const event_batch *batch, void *workspace,
                uint8_t *troubled) {
  const plan *p = route->plan;
  const size_t tiles = route->tiles;
  machine m = machine_start(p, route->guard, workspace);
  const cpu_step *const last =
      route->steps + (batch_weighs_channels(batch) ? route->step_count : route->amplitude_steps);
  for (size_t event = 0; event < batch->count; event += tiles * LANES) {
    scaling scalings[MAX_TILES];
    size_t left = (batch->count - event) / LANES, used = left < tiles ? left : tiles;
    m.end = m.first + used * m.slots;
    load_tiles(&m, batch, event, tiles * LANES, scalings);
    if (route->bundles)
      route->bundle_kernel->run_bundles(route, workspace);
    else
      for (const cpu_step *s = route->steps; s != last; s++)
        s->run(&m, s->op);
    store_tiles(&m, batch, event, used, scalings, troubled);
  }
}

const cpu_kernel KERNEL_NAME = {KERNEL_PRECISION, LANES,        sizeof(real), run,
                                choose_loop,      BUNDLE_RUNNER};
