/* The CPU back end: it chooses the routes that a batch takes. */
#include "matrix_elements/backends/backend.h"
#include "matrix_elements/backends/cpu/ladder.h"
#include "matrix_elements/backends/cpu/slots.h"
#include "matrix_elements/backends/cpu/steps.h"

#include <stdlib.h>

/* Bytes for all tiles. A few tiles share the cost of starting an operation. More gain less than
 * they would lose by leaving the level 1 cache. */
enum { BUDGET_FOR_FEW = 256 << 10, BUDGET_FOR_MANY = 48 << 10 };

/* With more, bundles would take hundreds of megabytes, and seconds to make. */
static const double most_flops_to_bundle = 4e8;

typedef struct cpu {
  const plan *plan;
  plan packed;
  int threads;
  ladder vectors;
  /* For batches that are too small for a vector. The first of them makes it. */
  ladder singles;
  bundled_plan *bundles;
  _Atomic bool has_singles;
  size_t most_singles; /* in a batch */
} cpu;

static fpe_me_code rung_add(cpu *self, fpe_me_isa isa, fpe_me_precision precision,
                            fpe_me_error *error) {
  const guard *g = &self->plan->guards[precision];
  if (precision != FPE_ME_EXTENDED && g->max_scale == 0)
    return FPE_ME_OK;
  cpu_route route = {cpu_kernel_find(isa, precision), &self->packed, g, .tiles = 1};
  const size_t tile_bytes = (size_t)self->packed.slots * route.kernel->slot_bytes;
  while (route.tiles < MAX_TILES &&
         2 * tile_bytes * route.tiles <=
             (route.tiles < FEW_TILES ? BUDGET_FOR_FEW : BUDGET_FOR_MANY))
    route.tiles *= 2;
  const fpe_me_code code = steps_choose(&route, &self->packed.memory, error);
  ladder_add(&self->vectors, route);
  return code;
}

/* Single events are in double precision, since a narrower one would be no faster. If there is no
 * memory for bundles, they do without. */
static void singles_prepare(cpu *self) {
  const plan *p = self->plan;
  const guard *g = &p->guards[FPE_ME_DOUBLE];
  const cpu_kernel *simd = cpu_kernel_find(p->info.isa, FPE_ME_DOUBLE);
  if (bundles_create(p, simd->lanes, &self->bundles, NULL) != FPE_ME_OK)
    return;
  const cpu_kernel *scalar = cpu_kernel_find(FPE_ME_ISA_SCALAR, FPE_ME_DOUBLE);
  ladder_add(&self->singles, (cpu_route){scalar, &self->bundles->plan, g, 1,
                                         .bundles = self->bundles, .bundle_kernel = simd});
  ladder_add(&self->singles, self->vectors.rungs[self->vectors.rung_count - 1]);
}

static bool goes_singly(cpu *self, size_t count) {
  if (count == 0 || count > self->most_singles)
    return false;
  if (!self->has_singles) {
    pthread_mutex_lock(&self->singles.lock);
    if (!self->has_singles)
      singles_prepare(self);
    self->has_singles = true;
    pthread_mutex_unlock(&self->singles.lock);
  }
  return self->bundles;
}

/* Bundles lose some of their lanes' worth to shuffles, and a small process more than a large. */
static size_t singles_count(const plan *p) {
  const double least_flops_for_two = 1e4;
  const cpu_kernel *simd = cpu_kernel_find(p->info.isa, FPE_ME_DOUBLE);
  if (!simd->run_bundles || p->info.flops > most_flops_to_bundle ||
      p->guards[FPE_ME_DOUBLE].max_scale == 0)
    return 0;
  return simd->lanes == PIECE_LANES && p->info.flops >= least_flops_for_two ? 2 : 1;
}

static fpe_me_code cpu_evaluate(void *state, const event_batch *batch, fpe_me_error *error) {
  cpu *self = state;
  return goes_singly(self, batch->count)
             ? ladder_evaluate(&self->singles, 1, batch, error)
             : ladder_evaluate(&self->vectors, self->threads, batch, error);
}

static fpe_me_code cpu_open(plan *p, const fpe_me_options *o, void **state, fpe_me_error *error) {
  cpu *self = *state = malloc(sizeof *self);
  if (!self)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  *self = (cpu){p, .threads = o->threads ? o->threads : 1, .vectors = LADDER_START,
                .singles = LADDER_START};
  fpe_me_code code = slots_allocate(p, &self->packed, error);
  if (code != FPE_ME_OK)
    return code;
  const fpe_me_isa isa = o->precision == FPE_ME_EXTENDED ? FPE_ME_ISA_SCALAR
                         : o->isa                        ? o->isa
                                                         : cpu_best_isa();
  if (o->precision == FPE_ME_MIXED || o->precision == FPE_ME_FLOAT)
    code = rung_add(self, isa, o->precision, error);
  if (code == FPE_ME_OK && o->precision != FPE_ME_EXTENDED)
    code = rung_add(self, isa, FPE_ME_DOUBLE, error);
  if (code != FPE_ME_OK || (code = rung_add(self, isa, FPE_ME_EXTENDED, error)) != FPE_ME_OK)
    return code;
  p->info.precision = o->precision;
  p->info.isa = isa;
  p->info.lanes = (int)self->vectors.rungs->kernel->lanes;
  self->most_singles = singles_count(p);
  p->info.workspace_bytes = self->vectors.workspace_bytes;
  return FPE_ME_OK;
}

static void cpu_close(void *state) {
  cpu *self = state;
  ladder_close(&self->vectors);
  ladder_close(&self->singles);
  bundles_destroy(self->bundles);
  pool_close(&self->packed.memory);
  free(self);
}

const backend cpu_backend = {cpu_open, cpu_close, .evaluate = cpu_evaluate};
