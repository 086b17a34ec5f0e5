/* A plan on a real or an emulated device.
 *
 * Any thread may call these; they take turns. They run with traps off, since the driver and the
 * compiler may raise exceptions, and leave the caller's floating-point state as it was. */
#ifndef FPE_ME_BACKENDS_CUDA_GPU_H
#define FPE_ME_BACKENDS_CUDA_GPU_H

#include "matrix_elements/backends/batch.h"
#include "matrix_elements/plan/plan.h"

#include "matrix_elements/backends/kernels/term.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

typedef struct gpu gpu;

/* The device keeps its own copy of what it needs of the plan, whose `info.gpu` is valid until it is
 * closed. On failure `*out` is NULL, which may be closed too. */
fpe_me_code gpu_open(plan *p, const fpe_me_options *options, gpu **out, fpe_me_error *error);
void gpu_close(gpu *g);

double gpu_kernel_seconds(gpu *g);

/* Where a batch's arrays are. */
typedef struct residence {
  bool on_device;
  void *stream; /* whose work comes first, if they are there */
} residence;

/* Evaluates a batch, with a second try in double on the device for the events that need one. Puts
 * each event's FLAG_ in `flags`, which is on the host. If the batch is there too, that
 * takes the place of its statuses. An event that is trouble, or not finite, still needs its
 * results. */
fpe_me_code gpu_evaluate(gpu *g, const event_batch *batch, residence where, uint8_t *flags,
                         fpe_me_error *error);

/* Between one event on the device and one on the host that has the same arrays, without gaps: a
 * fetch copies the inputs from the device, and a store copies the outputs to it. */
typedef enum transfer { TRANSFER_FETCH, TRANSFER_STORE } transfer;
fpe_me_code gpu_transfer(gpu *g, transfer way, const event_batch *event, const event_batch *on_host,
                         fpe_me_error *error);

#endif
