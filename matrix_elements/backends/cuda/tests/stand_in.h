/* Stand-ins for libcuda.so.1 and libnvrtc.so.13, which export the real names on top of the emulated
 * device. A test links both, so that the engine finds them already loaded, and steers them here. */
#ifndef FPE_ME_BACKENDS_CUDA_TESTS_STAND_IN_H
#define FPE_ME_BACKENDS_CUDA_TESTS_STAND_IN_H

#include "matrix_elements/backends/cuda/emulator/emulator.h"
#include "matrix_elements/plan/operations.h"

#include "matrix_elements/backends/kernels/term.h"

#include "matrix_elements/backends/cuda/device/arguments.h"

/* All zeros is a sound machine. */
typedef struct stand_in_state {
  size_t calls;        /* of both libraries, so far */
  size_t failing_call; /* the one with this number fails, with `failure` */
  cuda_result failure;
  const char *failed; /* its name, once it has */
  char trace[4096];   /* a letter for each: H and D copies, Launches, Syncs, Compiles */
  size_t programs;    /* NVRTC's that are alive */
  char option[64];    /* the first of the last compilation */
  void (*before_launch)(gpu_arguments *arguments);
  void (*before_compile)(char *source);
} stand_in_state;

FPE_ME_API extern stand_in_state stand_in;
FPE_ME_API emulated_card *stand_in_card(void);
FPE_ME_API size_t stand_in_objects(void);

/* For a test's own allocations and streams. Its calls are not counted. */
FPE_ME_API const cuda_driver *stand_in_driver(void);

/* Counts a call, and returns whether it is the one to fail. */
FPE_ME_API bool stand_in_fails(const char *name);

#endif
