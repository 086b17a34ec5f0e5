/* What cpu/simd.h is to the CPU: here a slot is one number.
 *
 * The files of this folder are pasted into one text by source.c, in the language that C and CUDA
 * C++ share. Where that text is compiled for the host, emulator/prelude.h comes before it. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_PLATFORM_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_PLATFORM_H

#ifdef __CUDACC__
#if defined(KERNEL_STRAIGHT)
#define KERNEL_INLINE static __device__ __forceinline__
#else /* which NVRTC inlines as fully, in a third of the time */
#define KERNEL_INLINE static __device__ inline
#endif
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define KERNEL_ENTRY(threads)                                                                      \
  extern "C" __global__ void __launch_bounds__(threads, 1) evaluate(const gpu_arguments arguments)
#define SHARED_MEMORY(name) extern __shared__ __align__(16) unsigned char name[]
/* Every access to global or shared memory is one of these, for the emulator to check. */
#define READ(object) (object)
#define WRITE(object) (object)
#endif

typedef number real;
typedef colour_number narrow;
typedef int truth;

typedef unsigned char flow_row;

#define bits_of wide_to_bits
#define truth_any(t) (t)
#define flow_is_allowed(row, flow) READ((row)[flow])

KERNEL_INLINE truth real_less(real a, real b) {
  return a < b;
}

KERNEL_INLINE real real_select(truth condition, real yes, real no) {
  return condition ? yes : no;
}

KERNEL_INLINE real real_of(number x) {
  return x;
}

KERNEL_INLINE real real_abs(real x) {
  return FOR_NUMBER(fabs)(x);
}

KERNEL_INLINE real real_max(real a, real b) {
  return a < b ? b : a;
}

KERNEL_INLINE real real_min(real a, real b) {
  return a < b ? a : b;
}

KERNEL_INLINE real real_divide(real a, real b) {
  return FOR_NUMBER(fpe_safe_div)(a, b, 0);
}

KERNEL_INLINE real real_sqrt(real x) {
  return FOR_NUMBER(fpe_safe_sqrt)(x);
}

#if defined(KERNEL_STRAIGHT)

/* The workspace is a thread's own variables. A narrow number takes a whole one, and the compiler
 * drops the conversions. */
#define SLOT_READ(object) (object)
#define SLOT_WRITE(object) (object)
typedef real narrow_slot;

KERNEL_INLINE void slots_load(real *to, const real *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = from[i];
}

KERNEL_INLINE void slots_store(real *to, const real *from, int count) {
  slots_load(to, from, count);
}

#else

#define SLOT_READ READ
#define SLOT_WRITE WRITE
typedef narrow narrow_slot;

/* A state moves in pieces of up to 16 bytes, one instruction each, as far as its size allows. */
typedef struct __attribute__((aligned(2 * sizeof(real)))) two_slots {
  real slots[2];
} two_slots;

typedef struct __attribute__((aligned(16))) four_slots {
  real slots[4];
} four_slots;

#define LOAD_PIECES(type, size)                                                                    \
  UNROLLED for (int i = 0; i < count; i += (size)) {                                               \
    const type piece = READ(*(const type *)(from + i));                                            \
    UNROLLED for (int k = 0; k < (size); k++) to[i + k] = piece.slots[k];                          \
  }

#define STORE_PIECES(type, size)                                                                   \
  UNROLLED for (int i = 0; i < count; i += (size)) {                                               \
    type piece;                                                                                    \
    UNROLLED for (int k = 0; k < (size); k++) piece.slots[k] = from[i + k];                        \
    WRITE(*(type *)(to + i)) = piece;                                                              \
  }

KERNEL_INLINE void slots_load(real *to, const real *from, int count) {
  if (count % 4 == 0) {
    LOAD_PIECES(four_slots, 4)
  } else if (count % 2 == 0) {
    LOAD_PIECES(two_slots, 2)
  } else {
    UNROLLED for (int i = 0; i < count; i++) to[i] = READ(from[i]);
  }
}

KERNEL_INLINE void slots_store(real *to, const real *from, int count) {
  if (count % 4 == 0) {
    STORE_PIECES(four_slots, 4)
  } else if (count % 2 == 0) {
    STORE_PIECES(two_slots, 2)
  } else {
    UNROLLED for (int i = 0; i < count; i++) WRITE(to[i]) = from[i];
  }
}

#endif

#endif
