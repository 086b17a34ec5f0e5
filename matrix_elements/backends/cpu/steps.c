#include "matrix_elements/backends/cpu/steps.h"

typedef struct request {
  cpu_route *route;
  pool *memory;
} request;

static void choose(pool *scratch, void *argument) {
  const request *wanted = argument;
  cpu_route *route = wanted->route;
  const plan *p = route->plan;
  LIST(cpu_step) steps = {0};
  for (size_t i = 0; i < p->operation_count;) {
    const loop_choice loop = route->kernel->choose(route, &p->operations[i]);
    if (loop.run)
      LIST_ADD(scratch, steps, (cpu_step){loop.run, &p->operations[i]});
    if (i < p->amplitude_operations)
      route->amplitude_steps = steps.count;
    i += loop.operations;
  }
  route->steps = pool_move(scratch, wanted->memory, steps.items);
  route->step_count = steps.count;
}

fpe_me_code steps_choose(cpu_route *route, pool *memory, fpe_me_error *error) {
  return pool_run(choose, &(request){route, memory}, error);
}
