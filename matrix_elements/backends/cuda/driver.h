/* The part of CUDA's driver interface that the back end uses, declared here so that it builds
 * without the toolkit. tests/toolkit_check.c holds every name, type and number against cuda.h. */
#ifndef FPE_ME_BACKENDS_CUDA_DRIVER_H
#define FPE_ME_BACKENDS_CUDA_DRIVER_H

#include "matrix_elements/backends/cuda/compiler.h"

typedef unsigned cuda_result;
typedef unsigned long long cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUstream_st *cuda_stream;
typedef struct CUevent_st *cuda_event;

/* X(name, what its symbol has after the name, parameters) */
#define DRIVER_FUNCTIONS(X)                                                                        \
  X(cuGetErrorName, , (cuda_result, const char **))                                                \
  X(cuGetErrorString, , (cuda_result, const char **))                                              \
  X(cuInit, , (unsigned))                                                                          \
  X(cuDriverGetVersion, , (int *))                                                                 \
  X(cuDeviceGet, , (int *, int))                                                                   \
  X(cuDeviceGetName, , (char *, int, int))                                                         \
  X(cuDeviceGetAttribute, , (int *, unsigned, int))                                                \
  X(cuDevicePrimaryCtxRetain, , (cuda_context *, int))                                             \
  X(cuDevicePrimaryCtxRelease, _v2, (int))                                                         \
  X(cuCtxPushCurrent, _v2, (cuda_context))                                                         \
  X(cuCtxPopCurrent, _v2, (cuda_context *))                                                        \
  X(cuModuleLoadData, , (cuda_module *, const void *))                                             \
  X(cuModuleUnload, , (cuda_module))                                                               \
  X(cuModuleGetFunction, , (cuda_function *, cuda_module, const char *))                           \
  X(cuFuncGetAttribute, , (int *, unsigned, cuda_function))                                        \
  X(cuFuncSetAttribute, , (cuda_function, unsigned, int))                                          \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , (int *, cuda_function, int, size_t))            \
  X(cuMemGetInfo, _v2, (size_t *, size_t *))                                                       \
  X(cuMemAlloc, _v2, (cuda_pointer *, size_t))                                                     \
  X(cuMemFree, _v2, (cuda_pointer))                                                                \
  X(cuMemAllocHost, _v2, (void **, size_t))                                                        \
  X(cuMemFreeHost, , (void *))                                                                     \
  X(cuPointerGetAttribute, , (void *, unsigned, cuda_pointer))                                     \
  X(cuMemcpyHtoDAsync, _v2, (cuda_pointer, const void *, size_t, cuda_stream))                     \
  X(cuMemcpyDtoHAsync, _v2, (void *, cuda_pointer, size_t, cuda_stream))                           \
  X(cuMemsetD32Async, , (cuda_pointer, unsigned, size_t, cuda_stream))                             \
  X(cuStreamCreate, , (cuda_stream *, unsigned))                                                   \
  X(cuStreamDestroy, _v2, (cuda_stream))                                                           \
  X(cuStreamSynchronize, , (cuda_stream))                                                          \
  X(cuStreamWaitEvent, , (cuda_stream, cuda_event, unsigned))                                      \
  X(cuEventCreate, , (cuda_event *, unsigned))                                                     \
  X(cuEventDestroy, _v2, (cuda_event))                                                             \
  X(cuEventRecord, , (cuda_event, cuda_stream))                                                    \
  X(cuEventElapsedTime, , (float *, cuda_event, cuda_event))                                       \
  X(cuLaunchKernel, ,                                                                              \
    (cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
     cuda_stream, void **, void **))

/* X(our name, cuda.h's, value) */
#define DRIVER_CONSTANTS(X)                                                                        \
  X(RESULT_SUCCESS, CUDA_SUCCESS, 0)                                                               \
  X(RESULT_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE, 1)                                             \
  X(RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                             \
  X(RESULT_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                   \
  X(DEVICE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                          \
  X(DEVICE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                \
  X(DEVICE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                \
  X(DEVICE_SHARED, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81)                   \
  X(DEVICE_BLOCK_SHARED, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                \
  X(DEVICE_RESERVED_SHARED, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 111)             \
  X(FUNCTION_LOCAL_BYTES, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                   \
  X(FUNCTION_REGISTERS, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                             \
  X(FUNCTION_MAX_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                       \
  X(POINTER_ON_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                                     \
  X(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)

#define DRIVER_CONSTANT(name, theirs, value) name = (value),
enum { DRIVER_CONSTANTS(DRIVER_CONSTANT) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define DRIVER_MEMBER(name, suffix, parameters) cuda_result(*name) parameters;
typedef struct cuda_driver {
  DRIVER_FUNCTIONS(DRIVER_MEMBER)
} cuda_driver;

/* Loads libcuda.so.1, which then stays: it has threads of its own. */
fpe_me_code driver_load(cuda_driver *driver, fpe_me_error *error);

/* Likewise for the emulated device, which is a library of its own in a folder beside the engine. */
fpe_me_code emulator_load(cuda_driver *driver, const compiler **its_compiler, fpe_me_error *error);

/* A run of calls, which keeps its first failure. */
typedef struct calls {
  const cuda_driver *driver;
  fpe_me_error *error;
  fpe_me_code code;
} calls;

/* Returns whether the result is success. */
bool calls_check(calls *c, const char *name, cuda_result result);

/* CUDA does nothing after a failure, and CUDA_ANYWAY is for what must still be undone. Each is true
 * if its call was made and succeeded. */
#define CUDA_ANYWAY(c, name, ...) calls_check(c, #name, (c)->driver->name(__VA_ARGS__))
#define CUDA(c, name, ...) ((void)0, (c)->code == FPE_ME_OK ? CUDA_ANYWAY(c, name, __VA_ARGS__) : 0)

#endif
