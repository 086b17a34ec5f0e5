/* CUDA's run-time compiler, loaded only when a kernel is not in the cache. */
#ifndef FPE_ME_BACKENDS_CUDA_NVRTC_H
#define FPE_ME_BACKENDS_CUDA_NVRTC_H

#include "matrix_elements/backends/cuda/compiler.h"

typedef struct _nvrtcProgram *nvrtc_program;

/* X(name, result, parameters). tests/toolkit_check.c holds them against the toolkit's header. */
#define NVRTC_FUNCTIONS(X)                                                                         \
  X(nvrtcGetErrorString, const char *, (unsigned))                                                 \
  X(nvrtcVersion, unsigned, (int *, int *))                                                        \
  X(nvrtcGetNumSupportedArchs, unsigned, (int *))                                                  \
  X(nvrtcGetSupportedArchs, unsigned, (int *))                                                     \
  X(nvrtcCreateProgram, unsigned,                                                                  \
    (nvrtc_program *, const char *, const char *, int, const char *const *, const char *const *))  \
  X(nvrtcDestroyProgram, unsigned, (nvrtc_program *))                                              \
  X(nvrtcCompileProgram, unsigned, (nvrtc_program, int, const char *const *))                      \
  X(nvrtcGetProgramLogSize, unsigned, (nvrtc_program, size_t *))                                   \
  X(nvrtcGetProgramLog, unsigned, (nvrtc_program, char *))                                         \
  X(nvrtcGetCUBINSize, unsigned, (nvrtc_program, size_t *))                                        \
  X(nvrtcGetCUBIN, unsigned, (nvrtc_program, char *))                                              \
  X(nvrtcGetPTXSize, unsigned, (nvrtc_program, size_t *))                                          \
  X(nvrtcGetPTX, unsigned, (nvrtc_program, char *))

/* Takes the newest NVRTC that suits the driver and the device. The image is machine code, or PTX
 * for a device that is newer than that NVRTC. FPE_ME_UNSUPPORTED means that there is none. */
extern const compiler nvrtc_compiler;

/* The same with one more option. `log` may be NULL; the caller frees what it gets. */
fpe_me_code nvrtc_compile(const char *source, compile_target target, const char *option, image *out,
                          image *log, fpe_me_error *error);

#endif
