/* A plan at one precision, as a kernel and its tables. */
#ifndef FPE_ME_BACKENDS_CUDA_PROGRAM_H
#define FPE_ME_BACKENDS_CUDA_PROGRAM_H

#include "matrix_elements/backends/cuda/compiler.h"
#include "matrix_elements/backends/cuda/driver.h"
#include "matrix_elements/backends/cuda/layout.h"

typedef struct device_traits {
  const compiler *compiler;
  compile_target target;
  unsigned multiprocessors;
  shared_limits shared;
} device_traits;

/* What needs no device to be made. */
typedef struct program_design {
  char *source;
  image tables;
  gpu_arguments arguments; /* whose pointers are still offsets into `tables` */
  bool is_tiled;
  unsigned threads, block_events, block_bytes, levels;
  size_t walked_bytes; /* of the tables that every block reads from end to end */
  double shared_traffic, overflow_traffic; /* bytes for each event */
} program_design;

/* Free the design even if this fails. */
fpe_me_code program_design_make(const plan *p, fpe_me_precision precision, shared_limits limits,
                                program_design *design, fpe_me_error *error);
void program_design_free(program_design *design);

typedef struct program {
  program_design design; /* without its source and tables */
  cuda_module module;
  cuda_function function;
  cuda_pointer tables, overflow;
  unsigned resident_blocks; /* how many the device runs at once */
} program;

/* These need the device's context. A program starts as zeros, and is to be unloaded even if loading
 * it fails. */
void program_load(calls *c, program *out, const plan *p, fpe_me_precision precision,
                  const device_traits *device, cuda_stream stream);
void program_unload(calls *c, program *loaded);

/* Launches of one program must not overlap. For `chosen` and `retries`, see gpu_arguments. */
void program_launch(calls *c, const program *loaded, gpu_batch batch, unsigned count,
                    cuda_pointer chosen, cuda_pointer retries, cuda_stream stream);

#endif
