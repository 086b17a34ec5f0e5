/* From a kernel's source to an image that a driver loads. */
#ifndef FPE_ME_BACKENDS_CUDA_COMPILER_H
#define FPE_ME_BACKENDS_CUDA_COMPILER_H

#include "matrix_elements/base/cache.h"
#include "matrix_elements/base/error.h"

typedef struct compile_target {
  int architecture;   /* 80 for sm_80 */
  int driver_version; /* 12040 for CUDA 12.4 */
} compile_target;

typedef struct compiler {
  const char *name; /* with all that changes its images, but the source and the target */
  fpe_me_code (*compile)(const char *source, compile_target target, image *out,
                         fpe_me_error *error);
} compiler;

#endif
