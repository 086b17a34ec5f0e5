#include "matrix_elements/backends/cuda/program.h"

#include "matrix_elements/backends/cuda/runs.h"
#include "matrix_elements/backends/cuda/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  /* Past this, straight code's spills outgrow the L2 cache, and it is slow to compile. */
  MOST_STRAIGHT_FLOPS = 7000,
  TABLE_ALIGNMENT = 128
};

/* ---- Design ---- */

static void *table_add(pool *scratch, image *tables, const void *items, size_t count, size_t size) {
  const size_t start = (tables->size / TABLE_ALIGNMENT + 1) * TABLE_ALIGNMENT;
  char *bytes = realloc(tables->bytes, start + count * size);
  if (!bytes)
    pool_fail(scratch, FPE_ME_SYSTEM, "out of memory");
  memset(bytes + tables->size, 0, start - tables->size);
  if (count)
    memcpy(bytes + start, items, count * size);
  *tables = (image){bytes, start + count * size};
  return (void *)start;
}

#define TABLE_ADD(items, count) table_add(scratch, &d->tables, items, count, sizeof *(items))

static void plan_describe(pool *scratch, const plan *p, fpe_me_precision precision,
                          program_design *d) {
  const fpe_me_numbering *n = &p->info.numbering;
  const guard *limits = &p->guards[precision];
  gpu_arguments *a = &d->arguments;
  *a = (gpu_arguments){.shape = {p->info.legs, p->info.incoming, (int)p->info.nonzero_helicities,
                                 (int)n->flow_count, (int)n->channel_count},
                       .qcd = p->qcd,
                       .mass_unit = p->mass_unit,
                       .default_gs = p->info.default_gs,
                       .least_denominator = 1 / (limits->slack * limits->slack),
                       .limits = *limits};
  a->helicity_rows = TABLE_ADD(p->helicity_rows, p->info.nonzero_helicities);
  a->allowed_flows = TABLE_ADD(p->allowed_flows, (1 + n->channel_count) * n->flow_count);
  const void *wide = TABLE_ADD(p->constants, p->constant_count);
  const void *narrow = TABLE_ADD(p->float_constants, p->constant_count);
  a->constants = precision == FPE_ME_FLOAT ? narrow : wide;
  a->colour_constants = precision == FPE_ME_DOUBLE ? wide : narrow;
}

static size_t slot_bytes_of(fpe_me_precision precision) {
  return precision == FPE_ME_FLOAT ? sizeof(float) : sizeof(double);
}

typedef struct design_request {
  const plan *plan;
  fpe_me_precision precision;
  shared_limits limits;
  program_design *design;
} design_request;

static void tiled_design(const task_graph *g, const design_request *wanted) {
  pool *scratch = g->pool;
  program_design *d = wanted->design;
  gpu_arguments *a = &d->arguments;
  const unsigned slot_bytes = (unsigned)slot_bytes_of(wanted->precision);
  const routine_book book = routines_find(g, slot_bytes);
  const layout l = layout_build(&book, slot_bytes, wanted->limits);
  const run_tables t = runs_build(&book, &l, a->shape, wanted->precision);
  const size_t size_before = d->tables.size;
  a->runs = TABLE_ADD(t.runs.items, t.runs.count);
  a->terms = TABLE_ADD(t.terms.items, t.terms.count);
  a->details = TABLE_ADD(t.details.items, t.details.count);
  a->lookups = TABLE_ADD(t.lookups.items, t.lookups.count);
  a->levels = t.levels;
  a->event_bytes = l.event_bytes;
  a->shared_slots = l.shared_slots;
  a->overflow_slots = l.overflow_slots;
  d->walked_bytes = d->tables.size - size_before;
  d->threads = l.threads;
  d->block_events = 1U << l.event_shift;
  d->block_bytes = l.block_bytes;
  d->shared_traffic = l.shared_traffic;
  d->overflow_traffic = l.overflow_traffic;
  d->levels = t.levels;
  d->source = source_tiled(wanted->precision, &book, &l, a->shape);
}

static void design_build(pool *scratch, void *argument) {
  const design_request *wanted = argument;
  const plan *p = wanted->plan;
  program_design *d = wanted->design;
  plan_describe(scratch, p, wanted->precision, d);
  const task_graph g = tasks_build(scratch, p);
  d->is_tiled = p->info.flops > MOST_STRAIGHT_FLOPS;
  if (d->is_tiled) {
    tiled_design(&g, wanted);
  } else {
    d->threads = d->block_events = STRAIGHT_THREADS;
    d->source = source_straight(wanted->precision, &g, d->arguments.shape);
  }
  if (!d->source)
    pool_fail(scratch, FPE_ME_SYSTEM, "out of memory");
}

fpe_me_code program_design_make(const plan *p, fpe_me_precision precision, shared_limits limits,
                                program_design *design, fpe_me_error *error) {
  *design = (program_design){0};
  return pool_run(design_build, &(design_request){p, precision, limits, design}, error);
}

void program_design_free(program_design *design) {
  free(design->source);
  free(design->tables.bytes);
  design->source = design->tables.bytes = NULL;
}

/* ---- Loading ---- */

/* Only an image that the driver has accepted is kept. */
static void module_load(calls *c, program *out, const device_traits *device) {
  char *key;
  if (asprintf(&key, "%s, sm_%d, driver %d\n%s", device->compiler->name,
               device->target.architecture, device->target.driver_version,
               out->design.source) < 0) {
    c->code = fpe_me_fail(c->error, FPE_ME_SYSTEM, "out of memory");
    return;
  }
  cache_entry entry;
  image code = cache_open(&entry, key);
  const bool is_new = !code.bytes;
  if (is_new)
    c->code = device->compiler->compile(out->design.source, device->target, &code, c->error);
  if (CUDA(c, cuModuleLoadData, &out->module, code.bytes) && is_new)
    cache_store(&entry, code);
  cache_close(&entry);
  free(code.bytes);
  free(key);
}

static void tables_load(calls *c, program *out, cuda_stream stream) {
  const image *tables = &out->design.tables;
  CUDA(c, cuMemAlloc, &out->tables, tables->size);
  if (CUDA(c, cuMemcpyHtoDAsync, out->tables, tables->bytes, tables->size, stream))
    CUDA(c, cuStreamSynchronize, stream);
  gpu_arguments *a = &out->design.arguments;
#define RELOCATE(table) a->table = (void *)(out->tables + (uintptr_t)a->table)
  RELOCATE(helicity_rows);
  RELOCATE(allowed_flows);
  RELOCATE(constants);
  RELOCATE(colour_constants);
  RELOCATE(runs);
  RELOCATE(terms);
  RELOCATE(details);
  RELOCATE(lookups);
}

/* The tiled kernel's blocks stay and take one group of events after another, so that only those
 * that run at once need memory. A card that is short of it gets fewer. */
static void blocks_count(calls *c, program *out, const device_traits *device, size_t slot_bytes) {
  program_design *d = &out->design;
  int per_multiprocessor;
  size_t free_bytes, total_bytes;
  CUDA(c, cuFuncSetAttribute, out->function, FUNCTION_MAX_SHARED, (int)d->block_bytes);
  if (!CUDA(c, cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_multiprocessor, out->function,
            (int)d->threads, d->block_bytes))
    return;
  if (per_multiprocessor == 0) {
    c->code = fpe_me_fail(c->error, FPE_ME_UNSUPPORTED,
                          "this GPU cannot run a block of %u threads and %u bytes of shared memory",
                          d->threads, d->block_bytes);
    return;
  }
  out->resident_blocks = (unsigned)per_multiprocessor * device->multiprocessors;
  const size_t bytes = (size_t)d->arguments.overflow_slots * d->block_events * slot_bytes;
  if (!bytes || !CUDA(c, cuMemGetInfo, &free_bytes, &total_bytes))
    return;
  while (out->resident_blocks > 1 && out->resident_blocks * bytes > free_bytes / 3)
    out->resident_blocks--;
  CUDA(c, cuMemAlloc, &out->overflow, out->resident_blocks * bytes);
  d->arguments.overflow = (void *)out->overflow;
}

void program_load(calls *c, program *out, const plan *p, fpe_me_precision precision,
                  const device_traits *device, cuda_stream stream) {
  if (c->code == FPE_ME_OK)
    c->code = program_design_make(p, precision, device->shared, &out->design, c->error);
  if (c->code == FPE_ME_OK)
    module_load(c, out, device);
  CUDA(c, cuModuleGetFunction, &out->function, out->module, "evaluate");
  tables_load(c, out, stream);
  blocks_count(c, out, device, slot_bytes_of(precision));
  program_design_free(&out->design);
}

void program_unload(calls *c, program *loaded) {
  if (loaded->overflow)
    CUDA_ANYWAY(c, cuMemFree, loaded->overflow);
  if (loaded->tables)
    CUDA_ANYWAY(c, cuMemFree, loaded->tables);
  if (loaded->module)
    CUDA_ANYWAY(c, cuModuleUnload, loaded->module);
}

void program_launch(calls *c, const program *loaded, gpu_batch batch, unsigned count,
                    cuda_pointer chosen, cuda_pointer retries, cuda_stream stream) {
  const program_design *d = &loaded->design;
  gpu_arguments arguments = d->arguments;
  arguments.batch = batch;
  arguments.count = count;
  arguments.chosen = (const unsigned *)chosen;
  arguments.retries = (unsigned *)retries;
  unsigned blocks = (count + d->block_events - 1) / d->block_events;
  if (d->is_tiled && blocks > loaded->resident_blocks)
    blocks = loaded->resident_blocks;
  CUDA(c, cuLaunchKernel, loaded->function, blocks, 1, 1, d->threads, 1, 1, d->block_bytes, stream,
       (void *[]){&arguments}, NULL);
}
