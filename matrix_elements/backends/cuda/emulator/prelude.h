/* CUDA's own words, for a C compiler. With machine.h, this is all that the emulated device puts
 * before the text that NVRTC gets. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_PRELUDE_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_PRELUDE_H

static const emulated_machine *machine_;

#define threadIdx (machine_->thread)
#define blockIdx (machine_->block)
#define blockDim (machine_->threads)
#define gridDim (machine_->blocks)
#define __syncthreads() machine_->barrier()
#define SHARED_MEMORY(name) unsigned char *const name = machine_->shared

#define CHECKED_(object, kind)                                                                     \
  (*(__typeof__(object) *)machine_->check(&(object), sizeof(object),                               \
                                          __alignof__(__typeof__(object)), kind,                   \
                                          (source_line){__FILE__, __LINE__}))
#define READ(object) CHECKED_(object, ACCESS_READ)
#define WRITE(object) CHECKED_(object, ACCESS_WRITE)
#define atomicAdd(pointer, x) __sync_fetch_and_add(&CHECKED_(*(pointer), ACCESS_ATOMIC), x)
#define atomicOr(pointer, x) __sync_fetch_and_or(&CHECKED_(*(pointer), ACCESS_ATOMIC), x)

#define fabs __builtin_fabs
#define fabsf __builtin_fabsf

#define KERNEL_INLINE static
#define UNROLLED
#define ROLLED
#define IN_PAIRS
#define SETTLE(variable) (void)(variable)
#define KERNEL_ENTRY(threads, blocks)                                                              \
  static void kernel_(const gpu_arguments arguments);                                              \
  static void run_(const emulated_machine *machine, const void *parameter) {                       \
    machine_ = machine;                                                                            \
    kernel_(*(const gpu_arguments *)parameter);                                                    \
  }                                                                                                \
  const emulated_kernel evaluate = {run_, sizeof(gpu_arguments), threads};                         \
  static void kernel_(const gpu_arguments arguments)

#endif
