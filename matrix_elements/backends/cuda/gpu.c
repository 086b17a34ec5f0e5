/* A batch goes to the device in chunks, through three tracks in turn. Each track has a stream,
 * pinned memory and device memory, so that one chunk's copies overlap another's kernel. The kernels
 * themselves run one after another, and share their workspace. */
#include "matrix_elements/backends/cuda/gpu.h"

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/backends/cuda/nvrtc.h"
#include "matrix_elements/backends/cuda/program.h"
#include "matrix_elements/backends/cuda/staging.h"

#include <fenv.h>
#include <fpe/fpe.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRACK_COUNT = 3, MOST_TRACK_BYTES = 16 << 20, MOST_PROGRAMS = 2 };

/* Keeps a launch well under the watchdog of a card that drives a display. */
static const double most_launch_flops = 5e10;

typedef struct track {
  cuda_stream stream;
  cuda_event started, stopped; /* around its kernels */
  char *staging;
  cuda_pointer memory;
  size_t first, count; /* of the chunk in flight */
} track;

struct gpu {
  pthread_mutex_t lock;
  cuda_driver driver;
  int ordinal;
  cuda_context context;
  size_t legs, channels;
  int threads;                     /* that the caller asked for, or 0 */
  program programs[MOST_PROGRAMS]; /* the precision that was asked for, then double */
  int program_count;
  track tracks[TRACK_COUNT];
  size_t capacity, event_bytes; /* events in a chunk, and the bytes of one without its shares */
  cuda_pointer retries;
  double kernel_seconds;
  char description[320];
};

/* ---- Turns ---- */

typedef struct turn {
  calls calls;
  fenv_t environment;
  bool has_context;
} turn;

static void traps_hold(turn *t) {
  fpe_pause();
  feholdexcept(&t->environment);
}

static void traps_restore(const turn *t) {
  fesetenv(&t->environment);
  fpe_resume();
}

static void turn_take(turn *t, gpu *g, fpe_me_error *error) {
  pthread_mutex_lock(&g->lock);
  traps_hold(t);
  t->calls = (calls){&g->driver, error, FPE_ME_OK};
  t->has_context = g->context && CUDA(&t->calls, cuCtxPushCurrent, g->context);
}

static fpe_me_code turn_end(turn *t, gpu *g) {
  if (t->has_context)
    CUDA_ANYWAY(&t->calls, cuCtxPopCurrent, &(cuda_context){NULL});
  traps_restore(t);
  pthread_mutex_unlock(&g->lock);
  return t->calls.code;
}

/* ---- Opening and closing ---- */

static unsigned attribute_of(calls *c, const gpu *g, unsigned attribute) {
  int value = 0;
  CUDA(c, cuDeviceGetAttribute, &value, attribute, g->ordinal);
  return (unsigned)value;
}

static void device_find(calls *c, gpu *g, device_traits *device) {
  CUDA(c, cuInit, 0);
  CUDA(c, cuDriverGetVersion, &device->target.driver_version);
  CUDA(c, cuDeviceGet, &g->ordinal, 0);
  device->target.architecture = 10 * (int)attribute_of(c, g, DEVICE_MAJOR);
  device->target.architecture += (int)attribute_of(c, g, DEVICE_MINOR);
  device->multiprocessors = attribute_of(c, g, DEVICE_MULTIPROCESSORS);
  device->shared.per_multiprocessor = attribute_of(c, g, DEVICE_SHARED);
  device->shared.per_block = attribute_of(c, g, DEVICE_BLOCK_SHARED);
  device->shared.reserved = attribute_of(c, g, DEVICE_RESERVED_SHARED);
  CUDA(c, cuDevicePrimaryCtxRetain, &g->context, g->ordinal);
}

static void programs_load(calls *c, gpu *g, const plan *p, fpe_me_precision precision,
                          const device_traits *device) {
  if (p->guards[FPE_ME_DOUBLE].max_scale == 0 && c->code == FPE_ME_OK)
    c->code = fpe_me_fail(c->error, FPE_ME_UNSUPPORTED,
                          "the process needs more range than a double has, and so the CPU");
  if (precision != FPE_ME_DOUBLE && p->guards[precision].max_scale > 0)
    program_load(c, &g->programs[g->program_count++], p, precision, device, g->tracks->stream);
  program_load(c, &g->programs[g->program_count++], p, FPE_ME_DOUBLE, device, g->tracks->stream);
}

/* The events that fill the device. */
static size_t wave_of(const gpu *g) {
  return (size_t)g->programs->resident_blocks * g->programs->design.block_events;
}

static void tracks_allocate(calls *c, gpu *g, double flops) {
  const size_t legs = g->legs;
  const event_batch any = {0};
#define PLUS_BYTES(array, items)                                                                   \
  +(items) * sizeof *any.array /* NOLINT(bugprone-macro-parentheses) */
  const size_t event_bytes = 0 BATCH_INPUTS(PLUS_BYTES) BATCH_OUTPUTS(PLUS_BYTES);
  size_t free_bytes, total_bytes;
  if (!CUDA(c, cuMemGetInfo, &free_bytes, &total_bytes))
    return;
  const size_t share = free_bytes / 4 / TRACK_COUNT;
  g->capacity = (share < MOST_TRACK_BYTES ? share : MOST_TRACK_BYTES) / event_bytes + 1;
  /* Less than a wave would take as long as a whole one. */
  const size_t brief = (size_t)(most_launch_flops / flops) + 1;
  const size_t most = brief > wave_of(g) ? brief : wave_of(g);
  g->capacity = g->capacity < most ? g->capacity : most;
  g->event_bytes = event_bytes;
  const size_t bytes = g->capacity * event_bytes + (1 + g->channels) * sizeof(double);
  for (track *tr = g->tracks; tr != g->tracks + TRACK_COUNT; tr++) {
    CUDA(c, cuMemAllocHost, (void **)&tr->staging, bytes);
    CUDA(c, cuMemAlloc, &tr->memory, bytes);
  }
  if (g->program_count > 1)
    CUDA(c, cuMemAlloc, &g->retries, (1 + g->capacity) * sizeof(unsigned));
}

static void describe(calls *c, gpu *g, const device_traits *device) {
  const program_design *d = &g->programs->design;
  char name[128] = "";
  int registers = 0, local_bytes = 0;
  CUDA(c, cuDeviceGetName, name, sizeof name, g->ordinal);
  CUDA(c, cuFuncGetAttribute, &registers, FUNCTION_REGISTERS, g->programs->function);
  CUDA(c, cuFuncGetAttribute, &local_bytes, FUNCTION_LOCAL_BYTES, g->programs->function);
  snprintf(g->description, sizeof g->description,
           "%s, sm_%d; %s kernel; a block: events %u, threads %u, shared bytes %u; a thread: "
           "registers %d, local bytes %d",
           name, device->target.architecture, d->is_tiled ? "tiled" : "straight", d->block_events,
           d->threads, d->block_bytes, registers, local_bytes);
}

fpe_me_code gpu_open(plan *p, const fpe_me_options *options, gpu **out, fpe_me_error *error) {
  gpu *g = calloc(1, sizeof *g);
  if (!g)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  pthread_mutex_init(&g->lock, NULL);
  g->legs = (size_t)p->info.legs;
  g->channels = p->info.numbering.channel_count;
  g->threads = options->threads;
  turn t;
  calls *c = &t.calls;
  turn_take(&t, g, error);
  device_traits traits = {.compiler = &nvrtc_compiler};
  c->code = options->device == FPE_ME_CUDA ? driver_load(&g->driver, error)
                                           : emulator_load(&g->driver, &traits.compiler, error);
  device_find(c, g, &traits);
  t.has_context = CUDA(c, cuCtxPushCurrent, g->context);
  for (track *tr = g->tracks; tr != g->tracks + TRACK_COUNT; tr++) {
    CUDA(c, cuStreamCreate, &tr->stream, STREAM_NON_BLOCKING);
    CUDA(c, cuEventCreate, &tr->started, 0);
    CUDA(c, cuEventCreate, &tr->stopped, 0);
  }
  programs_load(c, g, p, options->precision, &traits);
  tracks_allocate(c, g, p->info.flops);
  describe(c, g, &traits);
  p->info.gpu = g->description;
  fpe_me_code code = turn_end(&t, g);
  if (code != FPE_ME_OK)
    gpu_close(g);
  *out = code == FPE_ME_OK ? g : NULL;
  return code;
}

static void track_close(calls *c, const track *tr) {
  if (tr->stream) {
    CUDA_ANYWAY(c, cuStreamSynchronize, tr->stream);
    CUDA_ANYWAY(c, cuStreamDestroy, tr->stream);
  }
  if (tr->started)
    CUDA_ANYWAY(c, cuEventDestroy, tr->started);
  if (tr->stopped)
    CUDA_ANYWAY(c, cuEventDestroy, tr->stopped);
  if (tr->staging)
    CUDA_ANYWAY(c, cuMemFreeHost, tr->staging);
  if (tr->memory)
    CUDA_ANYWAY(c, cuMemFree, tr->memory);
}

/* There is nobody to tell of a failure, so it frees all that it can. */
void gpu_close(gpu *g) {
  if (!g)
    return;
  turn t;
  turn_take(&t, g, NULL);
  for (int i = 0; i < TRACK_COUNT; i++)
    track_close(&t.calls, &g->tracks[i]);
  for (int i = 0; i < g->program_count; i++)
    program_unload(&t.calls, &g->programs[i]);
  if (g->retries)
    CUDA_ANYWAY(&t.calls, cuMemFree, g->retries);
  turn_end(&t, g);
  if (g->context)
    CUDA_ANYWAY(&t.calls, cuDevicePrimaryCtxRelease, g->ordinal);
  pthread_mutex_destroy(&g->lock);
  free(g);
}

double gpu_kernel_seconds(gpu *g) {
  pthread_mutex_lock(&g->lock);
  double seconds = g->kernel_seconds;
  pthread_mutex_unlock(&g->lock);
  return seconds;
}

/* ---- Chunks ---- */

/* The arrays of a chunk that pass through a track, packed so that one copy moves the inputs and one
 * the outputs. Statuses always do. */
typedef struct packing {
  event_batch host;
  gpu_batch device;
  size_t input_bytes, bytes;
} packing;

static packing chunk_pack(const gpu *g, const track *tr, const event_batch *chunk) {
  const size_t legs = g->legs;
  const size_t stride = chunk->momentum_stride ? tr->count : 0;
  packing p = {.host = {.count = tr->count, .momentum_stride = stride, .share_stride = tr->count},
               .device = {.momentum_stride = stride,
                          .share_stride = tr->count,
                          .shift = chunk->shift,
                          .gs_is_alpha_s = chunk->gs_is_alpha_s}};
#define PLACE(array, items)                                                                        \
  if (chunk->array) {                                                                              \
    p.host.array = (void *)(tr->staging + p.bytes);                                                \
    p.device.array = (void *)(tr->memory + p.bytes);                                               \
    p.bytes += tr->count * (items) * sizeof *chunk->array;                                         \
  }
  BATCH_INPUTS(PLACE)
  p.input_bytes = p.bytes = (p.bytes + sizeof(double) - 1) / sizeof(double) * sizeof(double);
  PLACE(shares, g->channels)
  BATCH_OUTPUTS(PLACE)
  return p;
}

/* One batch on its way. */
typedef struct job {
  gpu *gpu;
  turn *turn;
  calls *calls;
  staging staging;
  event_batch staged;   /* its arrays on the host */
  event_batch resident; /* and those on the device */
  cuda_event previous;  /* what the next kernel waits for, if anything */
} job;

/* A thread that starts here inherits the caller's traps, and not our lack of them. */
static void chunk_stage(job *j, staged_arrays which, const event_batch *to,
                        const event_batch *from) {
  traps_restore(j->turn);
  staging_copy(&j->staging, which, to, from);
  traps_hold(j->turn);
}

static void kernels_launch(job *j, track *tr, gpu_batch batch) {
  const gpu *g = j->gpu;
  calls *c = j->calls;
  if (j->previous)
    CUDA(c, cuStreamWaitEvent, tr->stream, j->previous, 0);
  if (g->retries)
    CUDA(c, cuMemsetD32Async, g->retries, 0, 1, tr->stream);
  CUDA(c, cuEventRecord, tr->started, tr->stream);
  program_launch(c, &g->programs[0], batch, (unsigned)tr->count, 0, g->retries, tr->stream);
  if (g->retries)
    program_launch(c, &g->programs[1], batch, (unsigned)tr->count, g->retries, 0, tr->stream);
  CUDA(c, cuEventRecord, tr->stopped, tr->stream);
  j->previous = tr->stopped;
}

static void chunk_start(job *j, track *tr) {
  const size_t legs = j->gpu->legs;
  const event_batch staged = batch_slice(&j->staged, legs, tr->first, tr->count);
  const event_batch resident = batch_slice(&j->resident, legs, tr->first, tr->count);
  packing p = chunk_pack(j->gpu, tr, &staged);
  chunk_stage(j, STAGED_INPUTS, &p.host, &staged);
  if (p.input_bytes)
    CUDA(j->calls, cuMemcpyHtoDAsync, tr->memory, tr->staging, p.input_bytes, tr->stream);
#define TAKE_RESIDENT(array, items)                                                                \
  p.device.array = resident.array ? resident.array : p.device.array;
  BATCH_INPUTS(TAKE_RESIDENT)
  BATCH_OUTPUTS(TAKE_RESIDENT)
  if (resident.values) {
    p.device.shares = resident.shares;
    p.device.share_stride = resident.share_stride;
    p.device.momentum_stride = resident.momentum_stride;
  }
  kernels_launch(j, tr, p.device);
  /* Of a resident batch only the statuses come back, from wherever they are. */
  const void *outputs = staged.values ? (void *)(tr->memory + p.input_bytes) : p.device.statuses;
  CUDA(j->calls, cuMemcpyDtoHAsync, tr->staging + p.input_bytes, (cuda_pointer)outputs,
       p.bytes - p.input_bytes, tr->stream);
}

/* It waits even after a failure: nothing may be left running on the caller's arrays. */
static void chunk_finish(job *j, track *tr) {
  float milliseconds;
  if (tr->count && CUDA_ANYWAY(j->calls, cuStreamSynchronize, tr->stream) &&
      CUDA(j->calls, cuEventElapsedTime, &milliseconds, tr->started, tr->stopped)) {
    j->gpu->kernel_seconds += 1e-3 * milliseconds;
    const event_batch staged = batch_slice(&j->staged, j->gpu->legs, tr->first, tr->count);
    const packing p = chunk_pack(j->gpu, tr, &staged);
    chunk_stage(j, STAGED_OUTPUTS, &staged, &p.host);
  }
  tr->count = 0;
}

/* A whole number of waves, and if it can be, a chunk for each track. */
static size_t chunk_size(const gpu *g, size_t count, bool stages_shares) {
  const size_t share_bytes = stages_shares ? g->channels * sizeof(double) : 0;
  const size_t room = (g->capacity * g->event_bytes + share_bytes) / (g->event_bytes + share_bytes);
  const size_t wave = wave_of(g);
  const size_t wanted = (count / TRACK_COUNT / wave + 1) * wave;
  return wanted <= room ? wanted : room < wave ? room : room / wave * wave;
}

/* A kernel that met a host address would take the whole context down with it. */
static void resident_check(calls *c, const char *name, const void *array, size_t item_bytes) {
  cuda_pointer found = 0;
  if (!array || c->code != FPE_ME_OK)
    return;
  cuda_result result =
      c->driver->cuPointerGetAttribute(&found, POINTER_ON_DEVICE, (cuda_pointer)array);
  if (result != RESULT_INVALID_VALUE && !calls_check(c, "cuPointerGetAttribute", result))
    return;
  if (found != (cuda_pointer)array || found % item_bytes)
    c->code = fpe_me_fail(c->error, FPE_ME_BAD_ARGUMENT,
                          "the batch's %s are not an aligned array in the GPU's memory", name);
}

fpe_me_code gpu_evaluate(gpu *g, const event_batch *batch, residence where, uint8_t *flags,
                         fpe_me_error *error) {
  turn t;
  turn_take(&t, g, error);
  job j = {g, &t, &t.calls, .staged.count = batch->count, .resident.count = batch->count};
  *(where.on_device ? &j.resident : &j.staged) = *batch;
  j.staged.statuses = flags;
  j.staged.shift = batch->shift;
  j.staged.gs_is_alpha_s = batch->gs_is_alpha_s;
  if (where.on_device) {
#define CHECK(array, items) resident_check(j.calls, #array, batch->array, sizeof *batch->array);
    BATCH_INPUTS(CHECK)
    BATCH_OUTPUTS(CHECK)
    CHECK(shares, 1)
    j.previous = g->tracks->stopped;
    CUDA(j.calls, cuEventRecord, j.previous, where.stream);
  }
  const size_t size = chunk_size(g, batch->count, j.staged.shares);
  const size_t chunk_bytes = (size < batch->count ? size : batch->count) * g->event_bytes;
  const int threads = g->threads ? g->threads : staging_default_threads(chunk_bytes);
  j.staging = (staging){g->legs, g->channels, where.on_device ? 1 : threads};
  size_t next = 0;
  for (size_t first = 0; first < batch->count && t.calls.code == FPE_ME_OK; first += size) {
    track *tr = &g->tracks[next++ % TRACK_COUNT];
    chunk_finish(&j, tr);
    if (t.calls.code != FPE_ME_OK)
      break;
    tr->first = first;
    tr->count = batch->count - first < size ? batch->count - first : size;
    chunk_start(&j, tr);
  }
  for (int i = 0; i < TRACK_COUNT; i++)
    chunk_finish(&j, &g->tracks[next++ % TRACK_COUNT]);
  return turn_end(&t, g);
}

fpe_me_code gpu_transfer(gpu *g, transfer way, const event_batch *event, const event_batch *on_host,
                         fpe_me_error *error) {
  const size_t legs = g->legs;
  cuda_stream stream = g->tracks->stream;
  turn t;
  turn_take(&t, g, error);
#define BYTES(array, items) (on_device->count * (items) * sizeof *on_device->array)
#define FETCH(array, items)                                                                        \
  if (way == TRANSFER_FETCH && on_device->array)                                                   \
    CUDA(&t.calls, cuMemcpyDtoHAsync, (void *)on_host->array, (cuda_pointer)on_device->array,      \
         BYTES(array, items), stream);
#define STORE(array, items)                                                                        \
  if (way == TRANSFER_STORE && on_device->array)                                                   \
    CUDA(&t.calls, cuMemcpyHtoDAsync, (cuda_pointer)on_device->array, on_host->array,              \
         BYTES(array, items), stream);
  event_batch contiguous = *event, *on_device = &contiguous;
  if (way == TRANSFER_FETCH && event->momentum_stride) {
    for (size_t i = 0; i < 4 * legs; i++)
      CUDA(&t.calls, cuMemcpyDtoHAsync, (double *)on_host->momenta + i,
           (cuda_pointer)batch_component(event, legs, 0, i), sizeof(double), stream);
    contiguous.momenta = NULL;
  }
  BATCH_INPUTS(FETCH)
  BATCH_OUTPUTS(STORE)
  for (size_t i = 0; way == TRANSFER_STORE && event->shares && i < g->channels; i++)
    CUDA(&t.calls, cuMemcpyHtoDAsync, (cuda_pointer)(event->shares + i * event->share_stride),
         on_host->shares + i, sizeof(double), stream);
  CUDA_ANYWAY(&t.calls, cuStreamSynchronize, stream);
  return turn_end(&t, g);
}
