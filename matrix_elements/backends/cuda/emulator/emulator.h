/* The emulated device: a CUDA driver and a compiler that run kernels on the host.
 *
 * It is stricter than a card. Work in a stream waits until something waits for it, so a missing
 * wait shows. Each access of a kernel is checked for its bounds and alignment, for a value that was
 * never written, and for a race with another thread. A fault is a failure of the call that meets
 * it, and cuGetErrorString then describes it. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_EMULATOR_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_EMULATOR_H

#include "matrix_elements/backends/cuda/driver.h"

FPE_ME_API extern const cuda_driver emulated_driver;

/* The machine's C compiler, on the source with prelude.h before it. An image is its own size in
 * eight bytes, and then a shared library. */
FPE_ME_API extern const compiler emulated_compiler;

typedef struct emulated_card {
  int architecture, multiprocessors;
  int shared_bytes; /* of one multiprocessor */
  size_t memory_bytes;
} emulated_card;

/* Two multiprocessors of an A100. Tests may change it while nothing uses the device. */
extern emulated_card emulated_limits;

/* Allocations, streams, events, modules, and references to the context. */
size_t emulated_objects(void);

#endif
